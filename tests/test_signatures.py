"""Notebooks and Dask read signatures, which fails on a lazy annotation with an unimported name."""

import importlib
import inspect
import pkgutil

import hillfold


def test_every_function_has_a_readable_signature():
    signatures = {}
    for found in pkgutil.walk_packages(hillfold.__path__, "hillfold."):
        if found.name != "hillfold.__main__":
            module = importlib.import_module(found.name)
            for name, function in inspect.getmembers(module, inspect.isfunction):
                if function.__module__ == found.name:
                    signatures[f"{found.name}.{name}"] = inspect.signature(function)
    assert "hillfold.report.tree_plot.merge_tree" in signatures
    assert "hillfold.tasks.blocks.copy_block" in signatures
