PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-cluster test-bounds

demo: $(VENV)/.base
	$(BIN)/hillfold demo

test: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist loadfile

# The suite with every array index in the kernels checked. It needs a cache of its own.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath build/checked-kernels) $(BIN)/python -m pytest -n 2 --dist loadfile

# Needs root on Debian: it installs SLURM and starts two nodes in network namespaces.
test-cluster: $(VENV)/.test
	PYTHON=$(abspath $(BIN)/python) bash tests/slurm/run.sh

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
