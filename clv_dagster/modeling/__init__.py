"""Statistical models: DataFrames in, DataFrames or estimators out. No Dagster, DuckDB or files.

Every class with a `fit` method follows scikit-learn's convention: hyperparameters are constructor arguments,
`fit` returns `self`, and fitted attributes end in an underscore.
"""
