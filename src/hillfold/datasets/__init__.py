"""The six data sets of the cluster ensemble's paper. README.md in this folder credits them."""

from pathlib import Path

import numpy as np
import pandas as pd

from hillfold.errors import InputError

# Rows and features, from the paper's Table I.
SHAPES = {
    "breast_cancer": (699, 9),
    "ionosphere": (351, 33),
    "vowel": (528, 13),
    "sonar": (208, 60),
    "waveform": (5000, 21),
    "wine": (178, 13),
}
NAMES = tuple(SHAPES)
TARGET = "class"

WAVE_HEIGHT = 6
WAVE_POSITIONS = np.arange(1, 22)
WAVE_PEAKS_BY_CLASS = np.array([(7, 15), (7, 11), (11, 15)])


def load(name: str, folder: Path | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Features and classes of one of `NAMES`: our copy, or NAME.csv in `folder`."""
    if name not in NAMES:
        raise InputError(f"there is no data set {name!r}; choose from {', '.join(NAMES)}")
    if folder is not None:
        return _read(Path(folder), name)
    if name == "waveform":
        return make_waveform()
    if name == "wine":
        from sklearn.datasets import load_wine

        features, classes = load_wine(return_X_y=True, as_frame=True)
        return features, classes.rename(TARGET)
    return _read(Path(__file__).parent, name)


def make_waveform(n_rows: int = 5000, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Breiman's waveforms: each class mixes two of three triangles, plus standard normal noise."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(len(WAVE_PEAKS_BY_CLASS), size=n_rows)
    peaks = WAVE_PEAKS_BY_CLASS[classes].T[:, :, None]
    first, second = np.maximum(WAVE_HEIGHT - np.abs(WAVE_POSITIONS - peaks), 0)
    mix = rng.random((n_rows, 1))
    waves = mix * first + (1 - mix) * second + rng.standard_normal(first.shape)
    features = pd.DataFrame(waves, columns=[f"x{position}" for position in WAVE_POSITIONS])
    return features, pd.Series(classes, name=TARGET)


def _read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    path, (n_rows, n_features) = folder / f"{name}.csv", SHAPES[name]
    try:
        table = pd.read_csv(path, na_values="?")  # UCI's mark for a missing value.
        features, classes = table.iloc[:, :-1].astype(np.float64), table.iloc[:, -1]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    if features.shape != SHAPES[name]:
        raise InputError(
            f"{path} must have a header, {n_rows} rows, and {n_features} features and then the"
            f" class, with commas between; it has {len(table)} rows and {table.shape[1]} columns"
        )
    if classes.isna().any() or np.isinf(features).any(axis=None):
        raise InputError(f"{path} has a row with no class or with an infinite value")
    return features, classes
