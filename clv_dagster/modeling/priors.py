"""Statistical constants, each with its unit and origin.

"Judgement" means that the value was set by hand during development, with the benchmarks in view, and was not
estimated from data. "Ablation" means that benchmarks/ablation.py measures what it earns. Numerical tolerances
and the estimators' hyperparameters stay beside their code.
"""

# Cross-validation and tuning
FOLD_COUNT = 3  # folds, grouped by family. Judgement: each costs one fit.
MAX_CLUSTER_SHARE = 0.1  # share of rows above which a family is too large to be one cluster. Judgement.
MAX_TUNING_ROWS = 5_000  # rows. Run time budget.
TRIAL_BATCH_SIZE = 4  # trials. Judgement. Fixed, so that a study does not depend on the worker count.

# Feature encoding
MAX_CATEGORIES = 20  # categories per feature. Judgement.
MIN_CATEGORY_CUSTOMERS = 8  # customers. Judgement: a rarer category identifies its customers.
MAX_ENCODED_COLUMNS = 120  # columns. Run time budget.
SKEW_RATIO = 10  # 99th percentile / median, above which a feature is arcsinh-transformed. Judgement.

# Baseline run rate
BASELINE_MAX_RATIO = 4  # future MRR / run rate, at which the regression target is capped. Judgement.
BASELINE_MIN_RESIDUAL = 0.05  # ratio; the floor of the reweighted least squares residual. Judgement.

# One-off events
MIN_PRICE_STEP = 0.05  # mean log change of MRR in one month. Judgement: smaller steps barely bias the trend.
MIN_MASS_EXIT = 0.15  # excess share of customers lost in one month. Judgement.
ONE_OFF_Z_SCORE = 5.0  # robust standard deviations. Judgement: almost never exceeded by chance in 100 months.

# Hazard and growth regressions
MONTHLY_HAZARD = 0.02  # prior churn per month without a term. A typical SaaS rate; the prior is weak.
RENEWAL_HAZARD = 0.12  # prior churn at an annual renewal. A typical SaaS rate; decides until one is observed.
IN_TERM_HAZARD = 0.002  # prior churn per month within a term, once any term was broken. Judgement.
ASSUMED_HAZARD_SD = 0.4  # standard error of the log hazard where churn is assumed. Judgement.
HAZARD_EFFECT_SD = 0.3  # log-odds; the starting scale of empirical Bayes. Judgement.
GROWTH_EFFECT_SD = 0.05  # log revenue; the same. Judgement.
MAX_PRIOR_GROWTH = 0.2  # log growth per year; this much of the pooled trend is the prior mean. Ablation.
YEARLY_GROWTH_SD = 0.15  # prior sd of log growth per year or renewal among survivors. Judgement.
COVARIATE_SD_SHARE = 0.2  # that scale for a standardized covariate, over that for a time term. Ablation.
EFFECT_DEGREES_OF_FREEDOM = 4.0  # of the Student t prior on effects. Ablation.
SCALE_PRIOR_COUNT = 10  # coefficients that the starting scale counts for. Ablation.
LARGE_ACCOUNT_QUANTILE = 0.9  # quantile of run rate above which the next two priors apply. Judgement.
HAZARD_SIZE_EFFECT = (-0.3, 0.1)  # prior mean and sd of log-odds per log of excess size. Ablation.
GROWTH_SIZE_EFFECT = (-0.15, 0.007)  # the same for yearly growth; the mean is a share of the trend. Ablation.
MAX_EXCESS_SIZE = 5  # log ratio. Bounds the extrapolation of those priors.
FAST_DECAY_MONTHS = 4.0  # months; the time constant of a transient effect. Ablation.
SLOW_DECAY_MONTHS = 24.0  # months; the time constant of a lasting effect. Ablation.
MATURE_TENURE_MONTHS = 36  # months; the tenure assumed where the start precedes the data. Judgement.
MAX_EXTRAPOLATED_GROWTH = 0.7  # log growth beyond the fitted months. Judgement: at most a doubling.
CELLS_PER_CUSTOMER_MONTH = 1.5  # sampled cells per distinct customer-month. Run time budget.
GUARANTEE_QUANTILE = 0.98  # share of surviving customers who pay at least the guaranteed revenue. Judgement.

# Regression targets
WINSORIZED_FRACTION = 0.02  # fraction of weight in a tail of growth or of the T′ error. Ablation.
SIZE_WEIGHT_EXPONENT = 0.6  # exponent of baseline MRR in a row's weight. Ablation.
SIZE_WEIGHT_CAP_QUANTILE = 0.97  # quantile of baseline MRR above which the weight is constant. Judgement.
MIN_THINNED_ROWS = 3000  # rows; a sample is not thinned below this. Run time budget.

# T′ model
MIN_CORRECTION_FACTOR = 0.05  # the floor of corrected / baseline undecided revenue. Keeps revenue positive.

# Segment ensemble
MIN_SEGMENT_CUSTOMERS = 20  # customers on each side of a split. Judgement.
MIN_SEGMENT_T_STATISTIC = 3.0  # standard errors. About a one-sided Bonferroni bound at 1% for ten tests.
MIN_SEGMENT_GAIN = 0.01  # fraction of out-of-fold squared error. Judgement.
MAX_RESIDUAL_ROWS = 20_000  # rows. Run time budget.

# Prediction intervals
SYSTEMATIC_ERROR_SD = 0.06  # relative error of a one-year total, common to all customers. Ablation.
SYSTEMATIC_ERROR_EXPONENT = 0.6  # exponent of the horizon in years; a random walk has 0.5. Judgement.
EXTRAPOLATION_SD = 0.008  # error of log growth per extrapolated month. Ablation.
DISPERSION_GROWTH_EXPONENT = 0.4  # exponent of the horizon in a customer's own error. Ablation.
DISPERSION_EFFECT_SD = 0.03  # log scale per standardized covariate; the start of empirical Bayes. Judgement.
MAX_MEAN_RATIO = 1.03  # mean of actual / expected revenue above which its upper tail is capped. Ablation.
DISPERSION_HISTORY_SHARE = 0.5  # share of the history that the longest fitted window spans. Ablation.
FAMILY_CORRELATION = 0.3  # prior correlation of churn between customers of one parent. Judgement.
FAMILY_CORRELATION_SD = 0.3  # its prior standard deviation. Judgement.
COVERAGE_PRIOR_CUSTOMERS = (
    150  # customers at which a stratum's own calibration has half the weight. Judgement.
)

# Backtest
MAX_EARLIER_ORIGIN_ROWS = 20_000  # training rows. Run time budget.
MIN_BACKTEST_CUSTOMERS = 10  # customers; with fewer, every difference is a tie. Judgement.
MIN_RELEVANT_DIFFERENCE = 0.02  # relative difference of errors below which methods are tied. Judgement.

# Explanations
MIN_EXPLAINED_EFFECT = 0.005  # relative change of value. The smallest that rounds to 1%.

# Acquisition CLV and marketing
MIN_ACQUISITION_CUSTOMERS = 5  # customers per group. Judgement.
RECENT_MONTHS = 24  # months of new customers that define the current mix. Judgement.
MIN_RECENT_CUSTOMERS = 100  # customers; that window is extended to hold this many. Judgement.
OVERALL_CORRECTION_PRIOR_SD = 1.0  # actual / forecast value of all new customers, around 1. Judgement.
GROUP_CORRECTION_PRIOR_SD = 0.3  # the same for one group. Judgement.
MIN_OUTCOME_SD = 0.5  # relative standard deviation of one new customer's value. Judgement.
PURCHASE_RATE_PRIOR_COUNT = 5  # purchases at which a segment's own rate has half the weight. Judgement.
MIN_CURVE_DAYS = 42  # days with spend. Judgement: six of each weekday.
MIN_LOG_SPEND_SD = 0.05  # standard deviation of ln(spend), net of trend and weekday. Judgement.
TREND_KNOT_DAYS = 45  # days between the knots of the spend curve's trend. Judgement.

# Value drivers
MAX_COVARIATES = 12  # covariates. Judgement: as many as a chart can show.
ROWS_PER_COVARIATE = 15  # rows. A common rule of thumb for regression.
MAX_COVARIATE_CATEGORIES = 6  # categories per feature. Judgement.
MIN_TAIL_ROWS = 5  # rows beyond a quantile, or apart from a feature's mode. Judgement.
MIN_DRIVER_CUSTOMERS = 10  # customers. Judgement.
MIN_DRIVER_EFFECT = 0.005  # log value. Judgement: unchanged MRR makes far smaller effects significant.
COEFFICIENT_PRIOR_PRECISION = 1e-6  # for a standardized target and design. The quantile paper's vague prior.
BANDWIDTH_FACTOR = 0.7  # kernel bandwidth / standard error of the fit. Chosen by simulation of coverage.

# Leakage and drift detection
MIN_LEAKAGE_CUSTOMERS = 15  # customers. Judgement.
MAX_LEAKAGE_CATEGORIES = 20  # distinct values that are treated as categories. Judgement.
MAX_LEAK_FREE_AUC = 0.91  # AUC of one feature for churn. Judgement.
MAX_LEAK_FREE_HAZARD = 0.2  # churn per month in any group, unless the company's is similar. Judgement.
MIN_DRIFT_SHIFT = 0.25  # fraction of customers. Judgement.
