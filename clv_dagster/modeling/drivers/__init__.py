"""Value drivers: linear quantile regression of log value on interpretable covariates."""
