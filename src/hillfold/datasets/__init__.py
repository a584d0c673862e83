"""The six data sets of the cluster ensemble's paper. README.md in this folder credits them."""

from pathlib import Path

import numpy as np
import pandas as pd

from hillfold.errors import InputError

NAMES = ("breast_cancer", "ionosphere", "vowel", "sonar", "waveform", "wine")
TARGET = "class"

WAVE_HEIGHT = 6
WAVE_POSITIONS = np.arange(1, 22)
WAVE_PEAKS_BY_CLASS = np.array([(7, 15), (7, 11), (11, 15)])


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Features and classes of one of `NAMES`, with no download."""
    if name not in NAMES:
        raise InputError(f"There is no data set {name!r}; choose from {', '.join(NAMES)}.")
    if name == "waveform":
        return make_waveform()
    if name == "wine":
        from sklearn.datasets import load_wine

        features, classes = load_wine(return_X_y=True, as_frame=True)
        return features, classes.rename(TARGET)
    table = pd.read_csv(Path(__file__).with_name(f"{name}.csv"))
    return table.drop(columns=TARGET), table[TARGET]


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
