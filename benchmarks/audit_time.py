"""The wall time, CPU time and peak memory of ``qgen audit``, workers included.

    python benchmarks/audit_time.py [CASE ...]

A case is ``cluster``, which is ``make demo``, or the number of rows of a table with ten columns.
"""

import contextlib
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
import psutil


def write_table(n_rows, path):
    """Eight columns of numbers, one with gaps, and two of text. The label is not linear in them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 8)).round(3)).add_prefix("x")
    table["site"] = rng.choice(["Oslo", "Lyon", "Graz"], n_rows)
    table["shift"] = rng.choice(["day", "night"], n_rows)
    score = table.x0 * table.x1 + table.x2 / 2 + (table.site == "Oslo") + rng.normal(0, 0.3, n_rows)
    table.loc[::40, "x3"] = np.nan
    table.assign(outcome=np.where(score > 1, "faulty", "sound")).to_csv(path, index=False)


def measure(data, folder):
    command = [sys.executable, "-c", "from pennylane_qgen.cli import app; app()", "audit", data]
    start, peak, before = time.perf_counter(), 0, sum(psutil.Process().cpu_times()[2:4])
    with psutil.Popen(command, cwd=folder) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, sum(psutil.Process().cpu_times()[2:4]) - before, peak


if __name__ == "__main__":
    for case in sys.argv[1:] or ["cluster", "500", "5000"]:
        with tempfile.TemporaryDirectory() as folder:
            if case.isdigit():
                write_table(int(case), f"{folder}/table.csv")
            seconds, cpu, peak = measure("table.csv" if case.isdigit() else case, folder)
        print(f"\n{case}: {seconds:.0f} s, {cpu:.0f} s of CPU, {peak / 2**30:.2f} GiB")
