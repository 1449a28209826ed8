"""Settings shared by the tests and by the examples in docstrings."""

import os

import hypothesis
import pytest

from pennylane_qgen._garbage import collect_rarely

collect_rarely()
# It has no examples, and imports packages that only `make plugins` installs.
collect_ignore = ["pennylane_qgen/devices/hardware/providers/braket.py"]
os.environ["MPLBACKEND"] = "agg"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _examples_namespace(doctest_namespace: dict) -> None:
    import numpy as np
    import pennylane as qml
    import torch

    import pennylane_qgen as qg

    doctest_namespace.update(np=np, qml=qml, qg=qg, torch=torch)


@pytest.fixture(autouse=True)
def _scratch_folders(
    tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("QGEN_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
