"""One plain function per kind of Dask task. Each is safe to run twice."""

# A second import name for the same files would poison Numba's cache.
if __name__ != "hillfold.tasks":
    raise ImportError("import this package as hillfold.tasks")
