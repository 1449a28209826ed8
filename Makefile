PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := -m pip install --quiet --constraint constraints.txt
PIP := $(BIN)/python $(INSTALL)
# Braket and Cirq hold back cloudpickle and pandas, so they get an environment of their own.
PLUGINS := $(VENV)-plugins

.PHONY: demo test thorough plugins lint docs wheel-check zoo-check lowest-check newest-check benchmarks

demo: $(VENV)/.core
	$(BIN)/qgen audit cluster --qubits 8

test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal

thorough: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist worksteal -m thorough tests

plugins: $(PLUGINS)/.installed
	OMP_NUM_THREADS=1 $(PLUGINS)/bin/pytest -m plugins tests/devices/hardware tests/devices/test_other_plugins.py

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
	for name in surface circuits kernel small_qcnn noise long_chains pauli images audit_time sweep gpu; do $(BIN)/python benchmarks/$$name.py || exit; done

$(VENV)/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) torch
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(PIP) --editable ".[dev]"
	touch $@

$(PLUGINS)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(PLUGINS)
	$(PLUGINS)/bin/python $(INSTALL) --no-compile torch
	$(PLUGINS)/bin/python $(INSTALL) --no-compile --editable ".[braket,cirq,ionq,qiskit]" pytest hypothesis
	touch $@
