"""What the two estimators share: reading input, running a job, and saving."""

import os
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hillfold.arrays import Array
from hillfold.errors import InputError
from hillfold.inputs import prediction_source
from hillfold.pipelines.execute import Job, Options, make_plan
from hillfold.pipelines.ingest import Source
from hillfold.pipelines.plan import Plan
from hillfold.pipelines.rowwise import RowFunction, map_rows
from hillfold.schema import Schema
from hillfold.storage.model_file import write_model


class Estimator(BaseEstimator):  # type: ignore[misc]
    """A subclass's `fit` builds `_job`, runs it with `execute`, and ends with `_adopt`."""

    store: str | os.PathLike[str] | None
    n_jobs: int | None
    random_state: Any
    verbose: bool

    def plan(self, X: Any, y: Any = None, sample_weight: Any = None) -> Plan:
        """The tasks, memory and disk that `fit` would need. Raises if they cannot fit."""
        return make_plan(self._job(X, y, sample_weight), self._options())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, which `hillfold.load` reads."""
        check_is_fitted(self)
        state, arrays = self._export()
        parameters = self.get_params(deep=False)
        # How a model was run says nothing about the machine that will load it.
        for name in Options._fields:
            del parameters[name]
        if not isinstance(self.random_state, Integral):
            parameters["random_state"] = None
        description = {
            "estimator": self._model_name,
            "parameters": {name: _to_json(value) for name, value in parameters.items()},
            "schema": self._schema.to_json(),
            "classes": _labels_to_json(self.classes_) if is_classifier(self) else None,
            "state": state,
        }
        write_model(path, description, arrays)

    @classmethod
    def _from_file(cls, description: dict[str, Any], arrays: dict[str, Array]) -> Self:
        model = cls(**{name: _from_json(v) for name, v in description["parameters"].items()})
        classes = description["classes"] and _labels_from_json(description["classes"])
        model._adopt(Schema.from_json(description["schema"]), classes)
        model._restore(description["state"], arrays)
        return model

    # The name in model files: "DENCLUE" or "ClusterEnsembleClassifier".
    _model_name: str

    def _job(self, X: Any, y: Any, sample_weight: Any) -> Job:
        """Check the parameters and the input, and describe the fit."""
        raise NotImplementedError

    def _export(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The fitted state, as JSON values and numeric arrays."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any], arrays: dict[str, Array]) -> None:
        """Undo `_export`. Raise ValueError for arrays that would send a kernel out of bounds."""
        raise NotImplementedError

    def _adopt(self, schema: Schema, classes: Array | None = None) -> None:
        """Remember the training table's columns and classes."""
        self._schema = schema
        self.n_features_in_ = schema.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        if classes is not None:
            self.classes_ = classes

    def _options(self) -> Options:
        return Options(self.store, self.n_jobs, bool(self.verbose))

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            if not 0 <= int(self.random_state) < 2**32:
                raise InputError(f"random_state must be in [0, 2**32); got {self.random_state}")
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _new_rows(self, X: Any) -> Source:
        if not hasattr(self, "_schema"):
            check_is_fitted(self, "n_features_in_")
        return prediction_source(X, self._schema, type(self).__name__, self.n_jobs)

    def _map_rows(
        self, function: RowFunction, rows: Source, model: Any, dtype: Any, width: int | None = None
    ) -> Any:
        return map_rows(function, rows, model, self.n_jobs, dtype, width)


def _to_json(value: Any) -> Any:
    """JSON would turn a dictionary's keys, such as class labels, into text."""
    return {"items": list(value.items())} if isinstance(value, dict) else value


def _from_json(value: Any) -> Any:
    return dict(value["items"]) if isinstance(value, dict) else value


def _labels_to_json(classes: Array) -> dict[str, Any]:
    values = (classes.astype(str) if classes.dtype.kind in "SM" else classes).tolist()
    if not all(isinstance(value, str | int | float) for value in values):
        raise InputError("a model can be saved only if its labels are text, numbers or dates")
    dtype = classes.dtype.kind if classes.dtype.kind in "SU" else classes.dtype.str
    return {"dtype": dtype, "values": values}


def _labels_from_json(document: dict[str, Any]) -> Array:
    if np.dtype(document["dtype"]).itemsize > 16:
        raise ValueError("its labels have an unknown type")
    return np.array(document["values"], dtype=document["dtype"])
