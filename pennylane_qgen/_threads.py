"""Running pieces of one job side by side, within the user's thread limit."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import loky
import threadpoolctl

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def thread_limit() -> int:
    """torch's limit where torch is in use, so that one setting governs a whole training step."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or loky.cpu_count())


@cache
def _pool(n_threads: int, pid: int) -> ThreadPoolExecutor:
    # Keyed by process too, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(n_threads, thread_name_prefix="qgen")


def thread_map(
    function: Callable[[Piece], Result], pieces: Sequence[Piece], n_threads: int | None = None
) -> list[Result]:
    if len(pieces) == 1 or (n_threads := n_threads or thread_limit()) == 1:
        return [function(piece) for piece in pieces]
    return list(_pool(n_threads, os.getpid()).map(function, pieces))


@cache
def _blas() -> threadpoolctl.ThreadpoolController:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep BLAS, torch and our kernels to one thread, and restore their limits afterwards."""
    torch = sys.modules.get("torch")
    before = thread_limit()
    if torch:
        torch.set_num_threads(1)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        if torch:
            torch.set_num_threads(before)
