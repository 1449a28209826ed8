"""Where a command runs, where it writes, and how it reports errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import typer

import pennylane_qgen as qg


def in_folder(out: Path | None, name: str, run: Callable[[Path], Any]) -> tuple[Path, Any]:
    """Run in `out`, or else in the first of runs/NAME, runs/NAME-2, ... that no other run holds."""
    if out is not None:
        return out, run(out)
    folder, number = Path("runs", name), 1
    while True:
        with suppress(qg.sweeps.OtherRunError):
            return folder, run(folder)
        number += 1
        folder = Path("runs", f"{name}-{number}")


@contextmanager
def plain_errors(*others: type[Exception]) -> Iterator[None]:
    """These errors name their cause, so a traceback would only hide it."""
    plain: tuple[type[Exception], ...] = (ValueError, OSError, ImportError, *others)
    try:
        yield
    except plain as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None


@contextmanager
def open_executor(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield workers
        return
    if workers is not None:
        raise ValueError("--workers is for local processes. Leave it out with --scheduler.")
    from .._checks import import_extra

    with import_extra("distributed", "dask").Client(scheduler, set_as_default=False) as client:
        yield client.get_executor(pure=False)
