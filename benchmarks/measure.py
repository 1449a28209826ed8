"""Timing and memory, measured the same way in every benchmark."""

import multiprocessing
import platform
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import psutil
import threadpoolctl
import torch


def use_one_thread():
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)


def print_machine():
    print(f"{platform.machine()}, {psutil.cpu_count()} cores, torch {torch.__version__}\n")


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def race(contenders, rounds=5):
    """Each one's best time. They take turns, so that a busy spell slows them alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, function in contenders.items():
            deadline = time.perf_counter() + 0.3
            best[name] = min(best[name], seconds(function))
            while time.perf_counter() < deadline:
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
