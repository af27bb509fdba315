"""Forecast evaluation: metrics, baselines, hit rates and the model comparison."""
