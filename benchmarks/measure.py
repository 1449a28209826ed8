"""Timing and memory, measured the same way in every benchmark.

Times are by the wall clock, which needs an idle machine. On a busy one, give a benchmark the
argument ``--cpu-time``: it then keeps to one core, and counts only its own time there.
"""

import multiprocessing
import platform
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import psutil
import threadpoolctl
import torch

CPU_TIME = "--cpu-time" in sys.argv
ARGUMENTS = [each for each in sys.argv[1:] if each != "--cpu-time"]
clock = time.process_time if CPU_TIME else time.perf_counter


def use_one_thread():
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)


if CPU_TIME:
    # JAX sizes its pool of threads by the cores that it may use.
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[-1:])
    use_one_thread()


def print_machine():
    how = "CPU time on one core" if CPU_TIME else f"{psutil.cpu_count()} cores"
    print(f"{platform.machine()}, {how}, torch {torch.__version__}\n")


def seconds(function):
    start = clock()
    function()
    return clock() - start


def race(contenders, rounds=5, turn=0.3):
    """Each one's best time. They take turns, so that a busy spell slows them alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, function in contenders.items():
            deadline = clock() + turn
            best[name] = min(best[name], seconds(function))
            while clock() < deadline:
                best[name] = min(best[name], seconds(function))
    return best


def print_race(title, times):
    """The first entry is ours."""
    print(title)
    (_, ours), *_ = times.items()
    for name, value in times.items():
        print(f"  {name:<44}{1000 * value:>12,.2f} ms{value / ours:>9.1f}×")
    print(flush=True)


def added_megabytes(function):
    """How far the process's resident memory rises while `function` runs."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch():
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        function()
        samples.append(process.memory_info().rss)
    finally:
        done.set()
        watcher.join()
    return (max(samples) - samples[0]) / 1e6


def in_new_process(function, *args):
    """Memory that an earlier step freed would hide what this one needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), use_one_thread) as pool:
        return pool.submit(function, *args).result()
