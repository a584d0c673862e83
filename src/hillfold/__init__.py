"""Clustering and classification of tables on Dask, with nothing to tune."""
