"""Each customer's probability of adding each product: one small boosted model per product."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, logit

NEVER_HELD, DROPPED, HELD = 0, 1, 2
HALF_LIFE_MONTHS = 24  # a snapshot this much older has half the weight
MIN_ADOPTERS = 10  # with fewer, a product has only its base rate
MAX_CATEGORIES = 30
# With one unit of weight per adopter, a split's gain is a chi-square statistic. Selecting a feature takes
# about 2 ln(candidate splits). The refit on the selected features alone takes the 5% critical value.
SELECTION_GAIN, REFIT_GAIN = 13.0, 3.84
TREE_COUNT = 20
PARAMETERS = {
    "objective": "binary",
    "num_leaves": 4,
    "learning_rate": 0.4,
    "max_delta_step": 2.0,
    "lambda_l2": 2.0,
    "min_sum_hessian_in_leaf": 0.5,
    "min_data_in_leaf": 10,
    "max_bin": 31,
    "bin_construct_sample_cnt": 10_000,
    "max_cat_to_onehot": 64,
    "boost_from_average": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
# Undated columns of these tables may describe today, and so reveal what was added after a snapshot.
UNDATED_PREFIXES = ("firmographics:", "license:")
# Such a column leaves today's non-holders a mean probability below this share of the expected one.
LEAKAGE_RATIO = 1 / 3


@dataclass(frozen=True)
class Holdings:
    """Customer snapshots. `state` and `added_mrr` have shape (rows, products); other arrays (rows,)."""

    features: pd.DataFrame  # indexed by customer_id
    state: np.ndarray  # NEVER_HELD, DROPPED or HELD
    added_mrr: np.ndarray  # the first MRR of a product added in the window, otherwise 0
    weight: np.ndarray
    age_months: np.ndarray  # from the snapshot to the as-of month

    @cached_property
    def recency_weight(self) -> np.ndarray:
        return np.asarray(self.weight * 0.5 ** (self.age_months / HALF_LIFE_MONTHS))

    def select_rows(self, rows: np.ndarray) -> Self:
        arrays = (self.state, self.added_mrr, self.weight, self.age_months)
        return type(self)(self.features[rows], *(array[rows] for array in arrays))

    def get_exposure(self, product_index: int) -> np.ndarray:
        """Row weights for one product: 0 for its holders and before its launch, and decaying with age."""
        is_held = self.state[:, product_index] == HELD
        launch_age = self.age_months[is_held].max(initial=self.age_months.min())
        return np.where(~is_held & (self.age_months <= launch_age), self.recency_weight, 0.0)


@dataclass(frozen=True)
class ProductModel:
    """One product's probability: `base_rate`, moved by `model_weight` toward the booster's prediction."""

    base_rate: float
    columns: np.ndarray  # the indices of the booster's inputs in the design matrix
    booster: lightgbm.Booster | None = None
    model_weight: float = 1.0

    def predict(self, X: np.ndarray) -> np.ndarray:
        if self.booster is None or not self.model_weight or not len(X):
            return np.full(len(X), self.base_rate)
        score = self.booster.predict(X[:, self.columns], raw_score=True, num_threads=1)
        probability = expit(logit(self.base_rate) + score)
        return np.asarray(self.base_rate + self.model_weight * (probability - self.base_rate))


@dataclass(frozen=True)
class AdoptionModel:
    """The probability of adding each product within one window. `categories` is None for a number."""

    categories: dict[str, list[str] | None]
    product_models: list[ProductModel]

    @classmethod
    def fit(cls, training: Holdings) -> Self:
        categories = {str(name): _list_categories(values) for name, values in training.features.items()}
        X = cls(categories, []).encode_holdings(training)
        is_categorical = np.zeros(X.shape[1], bool)
        is_categorical[: len(categories)] = [values is not None for values in categories.values()]
        dataset = _make_dataset(X, is_categorical)
        models = [
            _fit_product(training, index, X=X, dataset=dataset, is_categorical=is_categorical)
            for index in range(training.state.shape[1])
        ]
        return cls(categories, models)

    def encode_holdings(self, holdings: Holdings) -> np.ndarray:
        """The design matrix, of shape (rows, features + products). An unknown category is missing."""
        X = np.empty((len(holdings.state), len(self.categories) + holdings.state.shape[1]), np.float32, "F")
        for index, (name, categories) in enumerate(self.categories.items()):
            values = holdings.features[name]
            if categories is None:
                X[:, index] = values.to_numpy(np.float32, na_value=np.nan)
            else:
                codes = pd.Index(categories, dtype="str").get_indexer(pd.Index(values, dtype="str"))
                X[:, index] = np.where(codes < 0, np.nan, codes)
        X[:, len(self.categories) :] = holdings.state
        return X

    def predict(self, holdings: Holdings) -> np.ndarray:
        """Probabilities of shape (rows, products), 0 for a product that is held."""
        X = self.encode_holdings(holdings)
        return np.column_stack([model.predict(X) for model in self.product_models]) * (holdings.state != HELD)

    def shrink_probabilities(self, model_weights: np.ndarray) -> Self:
        pairs = zip(self.product_models, model_weights.tolist(), strict=True)
        return replace(self, product_models=[replace(model, model_weight=weight) for model, weight in pairs])

    def find_leaking_features(self, training: Holdings, current: Holdings) -> set[str]:
        """The top undated feature of each product whose likely adopters are all gone today.

        If the probabilities are right, a share 1 - p of the last snapshot's non-holders still lacks
        the product. If a feature reveals today's holdings, none of those with a high p is.
        """
        latest = training.select_rows(training.age_months == training.age_months.min())
        past, present = self.predict(latest), self.predict(current)
        remaining = latest.weight[:, None] * (latest.state != HELD) * (1 - past)
        expected = (remaining * past).sum(axis=0) / remaining.sum(axis=0).clip(1e-9)
        is_suspect = present.sum(axis=0) < LEAKAGE_RATIO * expected * (current.state != HELD).sum(axis=0)
        undated = {
            index: name for index, name in enumerate(self.categories) if name.startswith(UNDATED_PREFIXES)
        }
        leaking = set()
        for model in compress(self.product_models, is_suspect):
            if model.booster:
                ranked = model.columns[np.argsort(-model.booster.feature_importance("gain"), kind="stable")]
                leaking.update([undated[index] for index in ranked if index in undated][:1])
        return leaking


def fit_without_leakage(training: Holdings, current: Holdings) -> tuple[AdoptionModel, Holdings]:
    """The model and its training set, both without the features that reveal today's holdings."""
    while leaking := (model := AdoptionModel.fit(training)).find_leaking_features(training, current):
        training = replace(training, features=training.features.drop(columns=list(leaking)))
    return model, training


def _list_categories(values: pd.Series) -> list[str] | None:
    if pd.api.types.is_numeric_dtype(values):
        return None
    return list(values.astype("str").value_counts().index[:MAX_CATEGORIES])


def _make_dataset(X: np.ndarray, is_categorical: np.ndarray) -> lightgbm.Dataset:
    categorical = np.flatnonzero(is_categorical).tolist()
    return lightgbm.Dataset(X, np.zeros(len(X)), categorical_feature=categorical, params=PARAMETERS)


def _fit_product(
    training: Holdings, index: int, *, X: np.ndarray, dataset: lightgbm.Dataset, is_categorical: np.ndarray
) -> ProductModel:
    """Select features by significant splits, then refit on them alone to undo the shrinkage."""
    weight, is_added = training.get_exposure(index), training.added_mrr[:, index] > 0
    base_rate = float(np.average(is_added, weights=weight)) if weight.any() else 0.0
    adopter_count = training.features.index[is_added & (weight > 0)].nunique()
    if adopter_count < MIN_ADOPTERS or base_rate == 1:
        return ProductModel(base_rate, np.empty(0, int))
    # Overlapping windows repeat each addition, which must count once.
    weight *= adopter_count / weight[is_added].sum()

    def train_booster(data: lightgbm.Dataset, min_gain: float) -> lightgbm.Booster:
        data.set_label(is_added).set_weight(weight).set_init_score(np.full(len(X), logit(base_rate)))
        booster = lightgbm.Booster(PARAMETERS | {"min_gain_to_split": min_gain}, data)
        # Unlike `lightgbm.train`, stop at the first tree that has no split.
        for _ in range(TREE_COUNT):
            if booster.update():
                break
        return booster.free_dataset()

    columns = np.flatnonzero(train_booster(dataset, SELECTION_GAIN).feature_importance())
    if not len(columns):
        return ProductModel(base_rate, columns)
    return ProductModel(
        base_rate, columns, train_booster(_make_dataset(X[:, columns], is_categorical[columns]), REFIT_GAIN)
    )
