"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

_is_nested = ContextVar("is_nested", default=False)


@contextmanager
def without_progress() -> Iterator[None]:
    """Hide the bars of the steps of a larger job."""
    token = _is_nested.set(True)
    try:
        yield
    finally:
        _is_nested.reset(token)


@contextmanager
def progress_bar(title: str, total: int, show: bool | None) -> Iterator[Callable[..., None]]:
    """Gives ``update(completed, note="")``. By default a bar shows in a terminal or a notebook."""
    console = Console(stderr=True)
    if show is None:
        show = console.is_terminal or console.is_jupyter
    if not show or _is_nested.get():
        yield lambda *_: None
        return
    note = TextColumn("{task.fields[note]}", markup=False)
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), note
    with Progress(*columns, console=console) as bar, without_progress():
        task = bar.add_task(title, total=total, note="")
        yield lambda completed, note="": bar.update(task, completed=completed, note=note)
