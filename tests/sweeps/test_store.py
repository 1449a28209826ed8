import importlib
import json
import subprocess
import sys
import time
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from pennylane_qgen.sweeps import Job, run_jobs, unfinished

SCRIPT = """
import sys
from pennylane_qgen.sweeps import Job, run_jobs

def fit():
    import helpers
    print("fit")
    return {"value": helpers.prepare()}

print(run_jobs([Job(fit, fit, {"n": n}) for n in SIZES], "serial", "out", False)[0]["value"])
"""


def jobs_of(function, n_jobs=1):
    return [Job(function, function, {"k": k}) for k in range(n_jobs)]


def value_of(function, executor="serial"):
    return run_jobs(jobs_of(function), executor, "out", False)[0]["value"]


def test_a_script_reruns_only_for_what_its_fits_use():
    def run(sizes, value):
        Path("main.py").write_text(SCRIPT.replace("SIZES", str(sizes)))
        Path("features.py").write_text(f"def transform(): return {value}")
        return subprocess.check_output([sys.executable, "-B", "main.py"], text=True).split()

    Path("helpers.py").write_text("from features import transform as prepare")
    assert run([1], 7) == ["fit", "7"]
    assert run([1, 2], 7) == ["fit", "7"]
    assert run([1, 2], 8) == ["fit", "fit", "8"]
    assert run([1, 2], 7) == ["7"]


@pytest.fixture
def settings(monkeypatch, tmp_path):
    (tmp_path / "my_settings.py").write_text("SCALE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("my_settings")
    del sys.modules["my_settings"]


def test_a_module_that_is_changed_in_memory(settings):
    def fit():
        return {"value": settings.SCALE}

    assert value_of(fit) == 1
    settings.SCALE = 2
    assert value_of(fit) == 2


def test_an_edit_that_was_not_reloaded_is_not_stored_as_if_it_had_been(settings):
    def fit():
        import my_settings

        return {"value": my_settings.SCALE}

    assert value_of(fit) == 1
    Path(settings.__file__).write_text("SCALE = 22")
    run_jobs(jobs_of(fit, 2), "serial", "out", False)
    importlib.reload(settings)
    assert run_jobs(jobs_of(fit, 2), "serial", "out", False) == [{"value": 22}] * 2


def test_workers_do_not_go_on_with_what_a_module_has_read(tmp_path):
    def fit():
        sys.path.append(str(tmp_path))
        return {"value": importlib.import_module("only_in_workers").VALUE}

    (tmp_path / "only_in_workers.py").write_text("import json; VALUE = json.load(open('value'))")
    for value in (1, 22):
        Path("value").write_text(str(value))
        assert run_jobs(jobs_of(fit, 4), 2, None, False) == [{"value": value}] * 4


def test_what_fits_change_by_running_is_no_new_setting():
    calls = []

    def fit():
        calls.append(1)
        return {"value": 0}

    for n_jobs in (1, 1, 3, 3):
        assert len(unfinished(jobs_of(fit, n_jobs), "out")) == n_jobs - len(calls)
        run_jobs(jobs_of(fit, n_jobs), "serial", "out", False)
        assert len(calls) == n_jobs


def test_a_model_that_cannot_be_compared_is_rerun_and_the_user_is_told():
    fit = partial(lambda values: {"value": next(values)}, (k for k in range(2)))
    for expected in (0, 1):
        with pytest.warns(UserWarning, match="a rerun will repeat them.*generator"):
            assert value_of(fit) == expected


@pytest.mark.parametrize("damage", ["{", "[]", '{"sources": 1, "result": {}}', "upgrade"])
def test_a_damaged_or_outdated_fit_is_run_again(damage):
    jobs = jobs_of(lambda: {"value": 1})
    run_jobs(jobs, "serial", "out", False)
    assert not unfinished(jobs, "out")
    (path,) = Path("out/fits").iterdir()
    record = json.loads(path.read_text())
    record["sources"]["packages"]["pytest"] += ".1"
    path.write_text(json.dumps(record) if damage == "upgrade" else damage)
    assert unfinished(jobs, "out") == jobs


def test_fits_of_the_first_release_are_kept_and_never_taken_for_new_ones():
    old = Path("out/fits/2d1d301356ec4cb40dc7946284065236.json")
    old.parent.mkdir(parents=True)
    old.write_text(text := json.dumps({"job": {"k": 0}, "result": {"value": 0}, "versions": {}}))
    assert value_of(lambda: {"value": 1}) == 1
    assert old.read_text() == text


def rechecked(fit, n_jobs, witnesses=(0, 1)):
    """The values of a sweep, and the jobs that it ran."""

    def run(k):
        Path(f"ran-{k}-{uuid.uuid4()}").touch()
        return {"value": fit(k)}

    jobs = [Job(partial(run, k), fit, {"k": k}, k in witnesses) for k in range(n_jobs)]
    values = [each["value"] for each in run_jobs(jobs, "serial", "out", False, recheck=True)]
    ran = [path.unlink() or int(path.name.split("-")[1]) for path in Path().glob("ran-*")]
    return values, sorted(ran)


def test_a_changed_file_is_caught_by_doing_the_slowest_witness_again():
    def fit(k):
        time.sleep(0.2 * (k == 1))
        return k * int(np.load("weights.npy"))  # The quickest job would show no change.

    np.save("weights.npy", 1)
    assert rechecked(fit, 2) == ([0, 1], [0, 1])
    assert rechecked(fit, 3) == ([0, 1, 2], [1, 2])
    assert rechecked(fit, 3) == ([0, 1, 2], [1])
    np.save("weights.npy", 10)
    with pytest.warns(UserWarning, match="gave another result"):
        assert rechecked(fit, 2) == ([0, 10], [0, 1, 1])
    assert rechecked(fit, 3) == ([0, 10, 20], [1, 2])
    np.save("weights.npy", 1)
    assert rechecked(fit, 3) == ([0, 1, 2], [1])


def test_results_without_a_witness_are_not_reused():
    for _ in range(2):
        assert rechecked(abs, 2, witnesses=()) == ([0, 1], [0, 1])


def test_a_witness_runs_first_so_that_an_interrupted_sweep_resumes():
    def fit(k):
        if k == 1 and Path("stop").exists():
            raise KeyboardInterrupt
        return k

    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        rechecked(fit, 3, witnesses=[2])
    for path in [Path("stop"), *Path().glob("ran-*")]:
        path.unlink()
    assert rechecked(fit, 3, witnesses=[2]) == ([0, 1, 2], [1, 2])


@pytest.mark.parametrize(("now", "is_reused"), [(1 + 1e-9, True), (1.001, False), (np.nan, False)])
@pytest.mark.filterwarnings("ignore:A stored fit gave another result")
def test_only_rounding_is_forgiven(now, is_reused):
    def fit(k):
        return [float(np.load("score.npy")), np.nan]

    np.save("score.npy", 1.0)
    rechecked(fit, 2, witnesses=[0])
    np.save("score.npy", now)
    assert rechecked(fit, 2, witnesses=[0])[1] == ([0] if is_reused else [0, 0, 1])
