PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test thorough lint docs wheel-check zoo-check lowest-check newest-check benchmarks

demo: $(VENV)/.core
	$(BIN)/qgen audit cluster --qubits 8

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

thorough: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal -m thorough tests

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# This runs every tutorial that has changed since the last build.
docs: $(VENV)/.dev
	$(BIN)/sphinx-build --fail-on-warning --keep-going docs docs/_build

wheel-check: $(VENV)/.dev
	$(BIN)/python .ci/check_wheel.py

zoo-check: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto -m whole_zoo tests/zoo

lowest-check:
	$(PYTHON) .ci/check_versions.py lowest

# Name the newest Python that PennyLane supports, as in `make newest-check PYTHON=python3.14`.
newest-check:
	$(PYTHON) .ci/check_versions.py newest

benchmarks: $(VENV)/.dev
	$(PIP) --editable ".[benchmarks]"
	for name in circuits kernel small_qcnn noise long_chains images audit_time sweep gpu; do $(BIN)/python benchmarks/$$name.py || exit; done

$(VENV)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) torch
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(PIP) --editable ".[dev]"
	touch $@
