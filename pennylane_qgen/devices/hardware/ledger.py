"""The budget for paid devices.

A call first runs as if it were free. If it reaches a paid device, it is stopped before anything is
sent, and priced whole. Then it is refused, or run again from its start with every circuit counted.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum
from threading import Lock
from typing import NamedTuple, TypeVar

from pennylane.devices import Device, LegacyDevice, NullQubit
from pennylane.tape import QuantumScript

from ..._checks import check_count
from ..interception import forget_compiled, intercepting
from .journal import Journal

Result = TypeVar("Result")

MAX_CIRCUITS = 10_000
_FREE_PACKAGES = {"pennylane", "pennylane_lightning", "pennylane_qgen"}
# A rehearsal that is over its budget goes on this long, in the hope of naming the full price.
_PATIENCE_SECONDS = 3
_charging = Lock()

Mode = Enum("Mode", ["WATCHING", "REHEARSING", "SPENDING"])


class BudgetError(ValueError):
    """A call would send a paid device more circuits than its ``max_circuits``."""


# These two are not `Exception`s, so that no ``except`` in a user's estimator swallows them.
class UnpricedCircuit(BaseException):
    """A call that has not been priced yet reached a paid device."""

    #: The budget of an inner call, such as a classifier's, for an outer one that has none.
    max_circuits: int | None = None


class _RehearsalCut(BaseException):
    pass


class Entry(NamedTuple):
    """A tape that a dry run would have sent, and as how many circuits."""

    tape: QuantumScript
    device: Device
    circuits: int
    #: How many separate batches those circuits are sent in.
    batches: int = 1


#: Stands in a dry run's list for circuits that it could not see.
UNCOUNTED = Entry(QuantumScript(), NullQubit(), 0)


@dataclass(eq=False)
class Ledger:
    """The circuits of one call."""

    mode: Mode
    limit: float = float("inf")
    spent: int = 0
    is_open: bool = True
    #: A dry run lists what every device would get, and not only what the paid ones would.
    entries: list[Entry] | None = None
    #: Keeps the results that have been paid for, in case the call fails.
    journal: Journal | None = None
    began: float = field(default_factory=time.monotonic)

    def rehearse(self, circuits: int) -> None:
        self.spent += circuits
        if self.spent > self.limit and time.monotonic() > self.began + _PATIENCE_SECONDS:
            raise _RehearsalCut


_ledger: ContextVar[Ledger | None] = ContextVar("ledger", default=None)
#: The account of the outermost call that has a budget.
current_ledger = _ledger.get
# The accounts of the user's ``with budget(...)`` blocks, which hold for every thread.
open_allowances: list[Ledger] = []


def is_budgeted() -> bool:
    return bool(current_ledger() or open_allowances)


@contextmanager
def charging(ledger: Ledger | None) -> Iterator[None]:
    token = _ledger.set(ledger)
    try:
        with intercepting():
            yield
    finally:
        _ledger.reset(token)


@contextmanager
def accounting(ledger: Ledger) -> Iterator[Ledger]:
    try:
        with charging(ledger):
            yield ledger
    finally:
        ledger.is_open = False


@contextmanager
def dry_run() -> Iterator[list[Entry]]:
    """List the circuits of the block, and answer them with stand-ins instead of running them."""
    entries: list[Entry] = []
    with accounting(Ledger(Mode.REHEARSING, entries=entries)):
        yield entries


@contextmanager
def allowing(max_circuits: int) -> Iterator[Ledger]:
    allowance = Ledger(Mode.SPENDING, max_circuits)
    forget_jitted_circuits()
    open_allowances.append(allowance)
    try:
        with intercepting():
            yield allowance
    finally:
        open_allowances.remove(allowance)


def forget_jitted_circuits() -> None:
    """A function that JAX compiled earlier would call its device without passing the budget.

    Compiling again is slow, so this waits until some other package's device class has been loaded.
    """
    kinds = [Device, LegacyDevice]
    for kind in kinds:
        kinds += kind.__subclasses__()
    if {kind.__module__.partition(".")[0] for kind in kinds} - _FREE_PACKAGES:
        forget_compiled()


def mode() -> Mode | None:
    """How the call that is under way treats paid circuits, if there is one."""
    return ledger.mode if (ledger := current_ledger()) else None


def listed_entries() -> list[Entry] | None:
    """The list of the dry run that is under way, if there is one."""
    return ledger.entries if (ledger := current_ledger()) else None


def note_uncounted() -> None:
    """Circuits may be about to run that a dry run can't list."""
    if (entries := listed_entries()) is not None and not any(e is UNCOUNTED for e in entries):
        entries.append(UNCOUNTED)


def within_budget(
    work: Callable[[], Result],
    what: str,
    max_circuits: int | None = None,
    *,
    price: Callable[[], int] | None = None,
    stand_in: Callable[[], Result] | None = None,
) -> Result:
    """The result of `work`, which must be safe to start twice, or a `BudgetError`.

    Without a `price`, it is priced by a rehearsal. Inside another call it belongs to that one's
    budget, and in that one's rehearsal it counts its `price` and returns its `stand_in`.
    """
    if outer := current_ledger():
        if outer.mode is Mode.REHEARSING and price and stand_in:
            outer.rehearse(price())
            return stand_in()
        try:
            return work()
        except UnpricedCircuit as unpriced:
            if max_circuits is not None:
                unpriced.max_circuits = max_circuits
            raise
    try:
        return watched(work)
    except UnpricedCircuit as unpriced:
        max_circuits = unpriced.max_circuits if max_circuits is None else max_circuits
    limit = _limit(max_circuits)
    circuits, is_whole = (price(), True) if price else _rehearse(work, limit)
    if circuits > limit:
        tight = [each for each in open_allowances if each.spent + circuits > each.limit]
        spent = max((each.spent for each in tight), default=0)
        total, left = spent + circuits if is_whole else "...", f"the budget is {limit:,}"
        if max_circuits == limit and not tight:
            way_out = f"max_circuits={circuits}" if is_whole else "max_circuits="
        else:
            way_out = f"`with qg.devices.budget(max_circuits={total}):`"
            way_out += " in place of the block that is open" if tight else ""
        if spent:
            left = f"the rest of the budget is {limit:,}, after {spent:,} that were sent"
        raise BudgetError(
            f"{what} could send {'' if is_whole else 'over '}{circuits:,} circuits to a paid "
            f"device, and {left}. Nothing {'more ' if spent else ''}was sent. Raise it with "
            f"{way_out}, or do the work on a simulator. For training, qg.SPSA sends the fewest "
            "circuits."
        )
    with Journal() as journal, accounting(Ledger(Mode.SPENDING, limit, journal=journal)):
        return work()


def watched(work: Callable[[], Result]) -> Result:
    """The result of `work` if it is free, and otherwise an `UnpricedCircuit`."""
    with accounting(Ledger(Mode.WATCHING)):
        return work()


def stop_if_unpriced() -> None:
    if mode() is Mode.WATCHING:
        raise UnpricedCircuit


def check_budget(circuits: int) -> None:
    """Refuse circuits that would pass the budget. A price can't foresee every loop of a user's."""
    stop_if_unpriced()
    for account in _accounts():
        if account.spent + circuits > account.limit:
            raise BudgetError(
                f"{account.spent:,} circuits have gone to a paid device, and the next {circuits:,} "
                f"would pass the budget of {account.limit:,}. Raise max_circuits."
            )


def charge(circuits: int) -> None:
    """Count circuits that are about to be sent."""
    with _charging:
        check_budget(circuits)
        for account in _accounts():
            account.spent += circuits


def _accounts() -> list[Ledger]:
    return [account for account in (current_ledger(), *open_allowances) if account]


def _limit(max_circuits: int | None) -> int:
    limits = [] if max_circuits is None else [check_count("max_circuits", max_circuits, 0)]
    limits += [int(allowance.limit) - allowance.spent for allowance in open_allowances]
    return min(limits, default=MAX_CIRCUITS)


def _rehearse(work: Callable[[], object], limit: int) -> tuple[int, bool]:
    """The circuits that `work` would send, and whether it was followed to its end."""
    with accounting(Ledger(Mode.REHEARSING, limit)) as ledger:
        try:
            work()
        except (_RehearsalCut, Exception):
            # JAX turns whatever a callback raises into an error of its own.
            if ledger.spent <= limit:
                raise
            return ledger.spent, False
        finally:
            # A function that was jitted during the rehearsal would keep its stand-in device.
            forget_compiled()
    return ledger.spent, True
