import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ["src", "tasks", "pipelines", "cluster_configs"]


def test_the_wheel_holds_the_whole_tree_and_nothing_else(tmp_path):
    """setuptools leaves out an unlisted subpackage or data file without a word."""
    junk = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=junk)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    expected = {
        str(path.relative_to(tmp_path / "src" if folder == "src" else tmp_path))
        for folder in FOLDERS
        for path in (tmp_path / folder).rglob("*")
        if path.is_file()
    }
    expected = {name if name.startswith("hillfold") else f"hillfold/{name}" for name in expected}
    # With no target, build makes the wheel from the sdist, which checks both.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=tmp_path, check=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
