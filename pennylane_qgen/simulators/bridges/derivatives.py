"""The derivatives of a call, of any order, and the rules that lead from one to the next.

Every derivative is a slope of the number Σ d_out · Dᵏf(inputs)[v₁, …, vₖ], which is linear in
`d_out` and in each direction v, and symmetric in the directions. So forward mode, reverse mode and
``vmap`` each turn a `Derivative` into others. A bridge only has to hand these rules to its
framework, with a function `apply` that evaluates one there.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ..circuits.routine import Tables
from .tables import Call, for_kernels
from .tangents import tangents_of

Array = np.ndarray
Indices = tuple[int, ...]
# How some of the inputs move, by their index. The others stay.
Direction = dict[int, Any]
Apply = Callable[..., Sequence[Any]]


@dataclass(frozen=True)
class Derivative:
    """A function of a call's inputs, then of a direction for each group of inputs in `along`.

    Its one result is the call's derivative along all those directions. If inputs are `wanted`, it
    also takes a cotangent of that, and gives the gradient of each of them instead.
    """

    call: Call
    along: tuple[Indices, ...] = ()
    wanted: Indices = ()
    #: Those of the call's forward pass, if they are at hand. They only save time.
    residuals: Array | None = field(default=None, compare=False)

    def split(self, args: Sequence[Any]) -> tuple[list[Any], list[Direction], Any]:
        """The inputs, the directions and the cotangent. A None is left out of its direction."""
        n_inputs = 1 + len(self.call.batched)
        rest = iter(args[n_inputs:])
        directions = [{k: v for k in each if (v := next(rest)) is not None} for each in self.along]
        return list(args[:n_inputs]), directions, next(rest, None)

    def shapes(self, args: Sequence[Any]) -> list[tuple[int, ...]]:
        return [np.shape(args[k]) for k in self.wanted] or [self.call.shape]

    def evaluate(self, *args: Any) -> list[Array]:
        """On NumPy arrays."""
        call, (inputs, directions, d_out) = self.call, self.split(args)
        tables = call.tables(inputs[0], inputs[1:])
        moves = [call.direction_tables(each, tables[2].shape) for each in directions]
        found = self.of_tables(tables, moves, d_out, self.residuals)
        return [call.part(found, k, np.shape(inputs[k])) for k in self.wanted] or list(found)

    def of_tables(
        self, tables: Tables, directions: Sequence[Tables], d_out: Any, residuals: Array | None
    ) -> Sequence[Array]:
        """The one result, or the cotangents of the three tables."""
        call, core, (shared, batched, initial) = self.call, self.call.core, tables
        if not call.n_samples:
            zeros = tables if self.wanted else [np.empty(call.shape, core.dtype)]
            return list(map(np.zeros_like, zeros))
        if not self.wanted:
            if not directions:
                return [core.forward(shared, batched, initial, False)[0].reshape(call.shape)]
            values = tangents_of(call, self.along).values(tables, directions)
            return [for_kernels(values, core.dtype).reshape(call.shape)]
        needed = call.needed([k in self.wanted for k in range(1 + len(call.batched))])
        d_out = for_kernels(np.real(d_out), core.dtype).reshape(call.n_samples, *core.shape)
        if directions:
            found = tangents_of(call, self.along).gradients(tables, directions, d_out, needed)
            return [for_kernels(each, core.dtype) for each in found]
        if residuals is None:
            residuals = core.forward(shared, batched, initial, True)[1]
        return core.backward(shared, batched, initial, residuals, d_out, needed)

    def push(self, apply: Apply, args: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
        """Forward mode: the tangent of each result. A tangent of None is 0."""
        inputs, directions, d_out = self.split(args)
        t_inputs, t_directions, t_d_out = self.split(tangents)
        terms = [(_replaced(directions, j, [t]), d_out) for j, t in enumerate(t_directions) if t]
        if moved := {k: t for k, t in enumerate(t_inputs) if t is not None}:
            terms.append(([*directions, moved], d_out))
        if t_d_out is not None:
            terms.append((directions, t_d_out))
        found = [_derive(apply, self.call, inputs, *term, self.wanted) for term in terms]
        return [reduce(add, parts) for parts in zip(*found, strict=True)]

    def pull(
        self, apply: Apply, args: Sequence[Any], cotangents: Sequence[Any], needed: Sequence[bool]
    ) -> list[Any]:
        """Reverse mode: the cotangent of each argument that is `needed`, and None for the rest."""
        if all(each is None for each in cotangents):
            return [None] * len(args)
        inputs, directions, d_out = self.split(args)
        if self.wanted:
            pairs = zip(self.wanted, cotangents, strict=True)
            directions.append({k: each for k, each in pairs if each is not None})
        else:
            (d_out,) = cotangents
        found: list[Any] = []
        are_needed, groups = iter(needed), [(tuple(range(len(inputs))), directions)]
        groups += [(each, _replaced(directions, j, [])) for j, each in enumerate(self.along)]
        for indices, others in groups:
            wanted = tuple(k for k in indices if next(are_needed))
            grads = _derive(apply, self.call, inputs, others, d_out, wanted) if wanted else ()
            found += map(dict(zip(wanted, grads, strict=True)).get, indices)
        if self.wanted:
            found += _derive(apply, self.call, inputs, directions) if next(are_needed) else [None]
        return found

    def mapped(self, apply: Apply, n: int, args: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
        """``vmap``: the results of `n` evaluations, over which flagged arguments have a first axis.

        They run as one batch. Each has a gradient of its own, and so a copy of what is wanted.
        """
        call, (inputs, directions, d_out) = self.call, self.split(args)
        are_mapped, moves, is_d_out_mapped = self.split(flags)
        own = {k for k, is_mapped in enumerate(are_mapped) if is_mapped}
        own |= {*self.wanted, *(k for each in moves for k, flag in each.items() if flag)}
        batched = tuple(flag or k in own for k, flag in enumerate(call.batched, 1))
        merged = Call(call.routine, batched, n * call.n_samples, call.interface)

        def rows(k: int, value: Any, is_mapped: bool) -> Any:
            has_rows = batched[k - 1] if k else k in own
            return call.rows(n, k, value, is_mapped) if has_rows else value

        found = _derive(
            apply,
            merged,
            [rows(k, value, are_mapped[k]) for k, value in enumerate(inputs)],
            [
                {k: rows(k, value, move[k]) for k, value in direction.items()}
                for direction, move in zip(directions, moves, strict=True)
            ],
            call.repeated(n, d_out, is_d_out_mapped, merged.shape) if self.wanted else None,
            self.wanted,
        )
        shapes = [tuple(inputs[k].shape[are_mapped[k] :]) for k in self.wanted]
        grads = zip(self.wanted, found, shapes, strict=False)
        return [call.summed(n, *each) for each in grads] or [found[0].reshape((n, *call.shape))]


def _derive(
    apply: Apply,
    call: Call,
    inputs: Sequence[Any],
    directions: Sequence[Direction],
    d_out: Any = None,
    wanted: Indices = (),
) -> Sequence[Any]:
    derivative = Derivative(call, tuple(map(tuple, directions)), wanted)
    moves = [value for direction in directions for value in direction.values()]
    return apply(derivative, *inputs, *moves, *[d_out] * bool(wanted))


def _replaced(directions: Sequence[Direction], index: int, by: list[Direction]) -> list[Direction]:
    return [*directions[:index], *by, *directions[index + 1 :]]
