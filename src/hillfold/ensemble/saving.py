"""A model as named arrays, and the checks that make arrays from a file safe for the kernels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hillfold.arrays import Array
from hillfold.ensemble.committee import Committee
from hillfold.ensemble.encoding import Encoding
from hillfold.ensemble.lanes import WIDTH
from hillfold.ensemble.model import Front, Model, make_model
from hillfold.ensemble.regions import Tree
from hillfold.ensemble.views import Views


def to_arrays(model: Model) -> dict[str, Array]:
    parts: list[Any] = [*model.front, model.committee]
    return {name: array for part in parts for name, array in part._asdict().items()}


def from_arrays(
    arrays: Mapping[str, Array], n_columns: int, categories: Mapping[int, int], n_classes: int
) -> Model:
    records: list[Any] = [Encoding, Views, Tree, Committee]
    encoding, views, tree, committee = (
        record(*(arrays[name] for name in record._fields)) for record in records
    )
    for name, (dtype, *shape) in _layout(encoding, views, committee).items():
        _require(name, arrays[name].dtype == dtype and arrays[name].shape == tuple(shape))
        _require(name, name == "thresholds" or np.isfinite(arrays[name]).all())
    _require("level_weights", committee.level_weights.size and len(encoding.column))
    _require("column", _within(encoding.column, 0, n_columns))
    for j in np.flatnonzero(encoding.table_sizes):
        is_whole = encoding.table_sizes[j] == categories.get(encoding.column[j])
        _require("tables", is_whole and encoding.offset[j] == 0 and encoding.scale[j] == 1)
    _require("level_views", _within(views.level_views, 0, len(views.mixing)))
    _require("n_centres", _within(committee.n_centres, 1, len(committee.owners) + 1))
    _require("n_experts", _within(committee.n_experts, 1, len(committee.n_classes) + 1))
    n_clusters = np.repeat(committee.n_experts.ravel(), committee.n_centres.ravel())
    _require("owners", _within(committee.owners, 0, n_clusters))
    _require("n_classes", _within(committee.n_classes, 0, n_classes + 1))
    _require("classes", _within(committee.classes, 0, n_classes))
    return make_model(Front(encoding, views, tree), committee, n_classes)


def _layout(encoding: Encoding, views: Views, committee: Committee) -> dict[str, tuple[Any, ...]]:
    """Each array's type and shape."""
    d, (regions, levels) = len(encoding.column), committee.level_weights.shape
    centres, sizes = committee.n_centres.sum(), committee.n_classes
    networks = sizes[sizes > 1]
    network_inputs = np.clip(
        committee.hidden.shape[1] - 1, d, 2 * d if len(views.mixing) > 1 else d
    )
    return {
        **dict.fromkeys(["column", "table_sizes"], ("i8", d)),
        **dict.fromkeys(["offset", "scale", "missing"], ("f8", d)),
        "is_code": ("?", d),
        "tables": ("f4", encoding.table_sizes.sum()),
        "ramps": ("f4", d, 3, WIDTH),
        "mixing": ("f4", len(views.mixing), d, 3),
        "level_views": ("i8", levels),
        "metrics": ("f4", levels, d),
        "directions": ("f8", regions - 1, d),
        "thresholds": ("f8", regions - 1),
        "level_weights": ("f8", regions, levels),
        "sharpness": ("f8", regions),
        **dict.fromkeys(["n_centres", "n_experts"], ("i8", regions, levels)),
        "centres": ("f4", centres, d),
        "owners": ("i4", centres),
        "n_classes": ("i8", committee.n_experts.sum()),
        "classes": ("i4", sizes.sum()),
        "counts": ("f8", sizes.sum()),
        "hidden": ("f4", len(networks), network_inputs + 1, WIDTH),
        "output": ("f4", networks.sum(), WIDTH),
        "bias": ("f4", networks.sum()),
    }


def _within(values: Array, low: int, high: Array | int) -> bool:
    return bool(((values >= low) & (values < high)).all())


def _require(name: str, is_sound: Any) -> None:
    if not is_sound:
        raise ValueError(f"its array {name} does not fit the others")
