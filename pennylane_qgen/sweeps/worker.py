"""Running one job, in whichever process and thread an executor gives it."""

import contextvars
import io
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import cloudpickle

from .._digest import is_instance
from .._progress import without_progress
from .._threads import one_thread
from .sources import Sources, is_users, note_modules
from .volatile import native_attributes

Run = Callable[[], dict[str, Any]]

# PennyLane's queue and the global random generators belong to the process, so jobs take turns.
_turn = threading.RLock()
_this_thread = threading.local()


def _free_the_turn() -> None:
    global _turn
    _turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_the_turn)


@dataclass(frozen=True)
class Job:
    """One piece of work, such as a fit.

    Args:
        run: Does the work, and returns plain data for JSON.
        key: The objects that decide the result, such as the model and the data. Jobs that share
            one key object have it hashed once.
        label: The plain settings that tell this job from the others with its key.
        is_witness: Whether its result would show a change in what the key stands for. For a fit,
            that means that it holds predictions for rows that the model was not trained on.
        size: A fit may read other things at another size, so one of each size is checked.
    """

    run: Run
    key: Any
    label: dict[str, Any]
    is_witness: bool = False
    size: int | None = None


@dataclass(frozen=True)
class Failure:
    """An error that ended one job, while the others went on."""

    message: str
    traceback: str = ""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Finished:
    """`result` is a BaseException if the job asked for the whole sweep to stop."""

    result: dict[str, Any] | Failure | BaseException
    sources: Sources | None = None
    seconds: float = 0


def is_inside_a_job() -> bool:
    return getattr(_this_thread, "depth", 0) > 0


def work(run: Run | bytes, is_stored: bool) -> Finished:
    try:
        with _taking_a_turn(), without_progress():
            # Unpacking runs code, which out of turn could draw from another job's generators.
            function = cloudpickle.loads(run) if isinstance(run, bytes) else run
            note_modules()
            start = time.perf_counter()
            with one_thread():  # So that results don't depend on where a job ran.
                result = json.loads(json.dumps(function()))
            seconds = time.perf_counter() - start
        return Finished(result, Sources.of_this_process(in_full=is_stored), seconds)
    except Exception as error:
        return Finished(Failure.of(error), Sources.of_this_process(in_full=False))
    except BaseException as error:
        # Executors differ on these: some wrap them, and some lose the worker.
        return Finished(error)


@contextmanager
def _taking_a_turn() -> Iterator[None]:
    with _turn:
        _this_thread.depth = getattr(_this_thread, "depth", 0) + 1
        try:
            yield
        finally:
            _this_thread.depth -= 1


@dataclass(frozen=True)
class Parcel:
    """A job for an executor. On a thread it runs in a copy of the caller's context."""

    run: Run | bytes = field(repr=False)
    is_stored: bool
    context: contextvars.Context = field(default_factory=contextvars.copy_context)

    def __call__(self) -> Finished:
        return self.context.run(work, self.run, self.is_stored)

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.run, bytes):
            return Parcel, (self.run, self.is_stored)
        _Packer(packed := io.BytesIO()).dump(self.run)
        return Parcel, (packed.getvalue(), self.is_stored)


class _Packer(cloudpickle.Pickler):
    """Sends code by value, so that scripts need no main guard, and devices as if they were new."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and _is_loaded_by_path(value.__module__):
            cloudpickle.register_pickle_by_value(sys.modules[value.__module__])
        names = native_attributes(type(value))
        # Pickle's own way of setting attributes sends the facade's __getattr__ into a loop.
        if names or is_instance(value, "pennylane.devices", "LegacyDeviceFacade"):
            state = {k: None if k in names else v for k, v in value.__getstate__().items()}
            return object.__new__, (type(value),), state, None, None, _set_attributes
        return super().reducer_override(value)


def _is_loaded_by_path(name: str) -> bool:
    """Whether it is a module, such as a plugin or a test, that no worker could import by name."""
    has_file = getattr(sys.modules.get(name), "__file__", None) and name != "__main__"
    return bool(has_file) and is_users(name) and not _is_found(name)


def _is_found(name: str) -> bool:
    parts, path = name.split("."), None
    for end in range(1, len(parts) + 1):
        specs = (finder.find_spec(".".join(parts[:end]), path) for finder in sys.meta_path)
        if (spec := next(filter(None, specs), None)) is None:
            return False
        path = list(spec.submodule_search_locations or [])
    return True


def _set_attributes(value: Any, state: dict[str, Any]) -> None:
    vars(value).update(state)
