"""Cohorts, workers, Dask, the store of finished fits, and progress."""
