"""What a user's objects and functions refer to. Every walk over them starts from here.

The garbage collector knows what any object holds, be it in attributes, slots, cells or entries, so
no kind of container can be forgotten.
"""

import dis
import gc
import types
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

ATOMS = (type(None), bool, int, float, complex, str, bytes, range, type(...))

_GLOBAL_READS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_CELL_READS = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
# Bits of a type's ``__flags__``.
_NO_INSTANCES, _IMMUTABLE, HEAP_TYPE = 1 << 7, 1 << 8, 1 << 9


def parts_of(value: Any) -> list[Any]:
    """What `value` holds directly. Classes, modules and a function's globals are not its parts."""
    if isinstance(value, type | types.ModuleType):
        return []
    if isinstance(value, types.FunctionType):
        return [value.__defaults__, value.__kwdefaults__, vars(value), *(value.__closure__ or ())]
    keys = dict.keys(value) if isinstance(value, dict) else ()  # The collector skips text keys.
    return [*keys, *gc.get_referents(value)]


def reachable(
    roots: Iterable[Any],
    is_leaf: Callable[[Any], bool],
    parts: Callable[[Any], Iterable[Any]] = parts_of,
) -> Iterator[Any]:
    """Each object that `roots` hold at any depth, once, apart from `ATOMS`."""
    seen, pending = {}, list(roots)
    while pending:
        if type(value := pending.pop()) not in ATOMS and id(value) not in seen:
            seen[id(value)] = value
            yield value
            if not is_leaf(value):
                pending += parts(value)


def is_python_class(kind: type) -> bool:
    """A class that is written in C or Rust may keep state that `parts_of` can't see."""
    is_mutable = kind.__flags__ & (_NO_INSTANCES | _IMMUTABLE | HEAP_TYPE) == HEAP_TYPE
    return is_mutable and not isinstance(vars(kind).get("__new__"), types.BuiltinFunctionType)


class Reads(NamedTuple):
    """The names that code reads. A list that it only ever appends to is not read."""

    globals: frozenset[str]
    cells: frozenset[str]
    imports: frozenset[str]
    #: Every global, attribute and imported name.
    names: frozenset[str]


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


@lru_cache(maxsize=1024)
def reads_of(code: types.CodeType) -> Reads:
    parts = list(nested_code(code))
    steps = [
        step
        for part in parts
        for step, after in pairwise(dis.get_instructions(part))
        if not (after.opname in ("LOAD_ATTR", "LOAD_METHOD") and after.argval == "append")
    ]
    return Reads(
        frozenset(step.argval for step in steps if step.opname in _GLOBAL_READS),
        frozenset(step.argval for step in steps if step.opname in _CELL_READS),
        frozenset(step.argval for step in steps if step.opname == "IMPORT_NAME"),
        frozenset(name for part in parts for name in part.co_names),
    )
