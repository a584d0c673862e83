import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import hillfold
from hillfold.errors import InputError
from hillfold.storage.model_file import read_model, write_model

DESCRIPTION = {"estimator": "DENCLUE", "bandwidth": 0.25, "names": ["a", "é"]}
ARRAYS = {
    "weights": np.arange(12, dtype=np.float32).reshape(3, 4).T,
    "none": np.empty((0, 2), np.int64),
    "flags": np.array([True, False]),
}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "model.zip", DESCRIPTION, ARRAYS)
    return tmp_path / "model.zip"


def replace_member(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", compression) as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def assert_unchanged(model):
    description, arrays = model
    assert description == DESCRIPTION
    assert arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_round_trip(path):
    assert_unchanged(read_model(path))


def test_any_damage_gives_a_clear_error_or_the_same_model(path):
    original = path.read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for trial in range(1500):
        content = bytearray(original)
        position = rng.integers(len(content))
        content[position] ^= int(rng.integers(1, 256))
        path.write_bytes(content[:position] if trial % 5 == 0 else content)
        try:
            assert_unchanged(read_model(path))
        except InputError:
            refused += 1
    assert refused > 750


def test_an_edited_description_is_refused(path):
    replace_member(path, "model.json", lambda text: text.replace(b"0.25", b"0.75"))
    with pytest.raises(InputError, match="checksum"):
        read_model(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    replace_member(path, "model.json", lambda text: json.dumps({"hillfold_model": 2}))
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        read_model(path)


def test_compressed_members_are_refused_unread(path):
    replace_member(path, "weights.npy", lambda _: bytes(10**7), zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="compressed"):
        read_model(path)


def test_pickles_are_never_run(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    content = io.BytesIO()
    np.save(content, np.array([Trap()], dtype=object), allow_pickle=True)
    replace_member(path, "weights.npy", lambda _: content.getvalue())
    with pytest.raises(InputError, match="does not hold numbers"):
        hillfold.load(path)
    path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="not a hillfold model"):
        hillfold.load(path)
    assert not (tmp_path / "ran").exists()


def test_only_hillfold_estimators_are_built(tmp_path):
    write_model(tmp_path / "model.zip", {"estimator": "connect"}, {})
    with pytest.raises(InputError, match="unknown estimator"):
        hillfold.load(tmp_path / "model.zip")


@pytest.mark.parametrize("names", [["a", {}], ["a", "a"]])
def test_forged_column_names_are_refused(tmp_path, names):
    hillfold.DENCLUE().fit(np.eye(2)).save(tmp_path / "model.zip")
    description, arrays = read_model(tmp_path / "model.zip")
    description["schema"]["names"] = names
    write_model(tmp_path / "model.zip", description, arrays)
    with pytest.raises(InputError, match="distinct texts"):
        hillfold.load(tmp_path / "model.zip")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no model file at .*absent\.zip"):
        hillfold.load(tmp_path / "absent.zip")
