"""Keeping the garbage collector from searching the imported libraries over and over."""

import atexit
import gc


def collect_rarely() -> None:
    """For a process of our own, and never a user's.

    torch and PennyLane load about a million objects. Each full collection looks at all of them,
    while they load and again at exit, which takes seconds. Young garbage is collected as usual.
    """
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 300)
    atexit.register(gc.freeze)
