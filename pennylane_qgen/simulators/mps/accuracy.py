"""Choosing each state's cutoff so that its probabilities meet the tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import cachetools
import numpy as np
import torch

from ..._threads import one_thread, thread_limit, thread_map
from ...states.mps import Mps
from .coarse_graining import coarse_grain
from .compression import Compressor, Ring, Subspace, rank_at
from .pauli import density_chain

# A probability's error grows with the cutoff, and is rarely above half of it. A result
# is accepted once it is within the tolerance of the one at the cutoff before, `_STEP` times larger.
_STEP = 8
_SMALLEST_CUTOFF = 1e-7
# Up to this length, the norms of a state's branches stay within reach of each other.
_SHORT_CHAIN = 32
_TRACE_WEIGHT = 0.1


class BondLimitError(RuntimeError):
    """The tolerance can't be met within the device's ``max_bond``."""


@dataclass(frozen=True)
class _Chain:
    """A state's density operator, with the singular values of each bond in rising order."""

    sites: Ring
    values: list[np.ndarray]
    log_scale: torch.Tensor | float
    lacks_pairs: bool

    def coarsened(self, cutoff: float) -> Ring:
        ranks = [1, *(rank_at(cutoff, values) for values in self.values), 1]
        return [s[-a:, :, -b:] for s, a, b in zip(self.sites, ranks, ranks[1:], strict=False)]


def _compressor(state: Mps, cutoff: float, max_bond: int, **options: Any) -> Compressor:
    trace_weight = _TRACE_WEIGHT if len(state.tensors) > _SHORT_CHAIN else 0.0
    return Compressor(cutoff, max_bond, trace_weight, **options)


def _size(chain: _Chain) -> int:
    return sum(site.nbytes for site in chain.sites)


# Training meets the same states at every step.
@cachetools.cached(cachetools.LRUCache(2**28, _size), lock=Lock())
def _chain(state: Mps, cutoff: float, max_bond: int, device: torch.device) -> _Chain:
    tensors, lacks_pairs = density_chain(state, cutoff / 8, 8 * max_bond)
    compressor = _compressor(state, cutoff, max_bond)
    sites = compressor.compress([torch.as_tensor(t, device=device) for t in tensors])
    values = [values.numpy(force=True) for _, values in compressor.subspaces]
    return _Chain(sites, values, compressor.log_scale, lacks_pairs)


@dataclass(frozen=True)
class Job:
    """One state through one plan. The first row of the plan's output is the trace."""

    state: Mps
    stages: list[list[int]]
    tolerance: float
    max_bond: int

    def solve(
        self, operators: Sequence[torch.Tensor]
    ) -> tuple[torch.Tensor, float, list[Subspace]]:
        """The probabilities, and the cutoff and subspaces that gave them."""
        cutoff, previous, change = min(self.tolerance, 0.03), None, None
        while cutoff >= _SMALLEST_CUTOFF:
            chain = _chain(self.state, cutoff, self.max_bond, operators[0].device)
            if previous is None:
                coarse = _compressor(self.state, cutoff * _STEP, self.max_bond)
                sites = chain.coarsened(coarse.cutoff)
                # A comparison means nothing unless the fine run has room that this one didn't use.
                if chain.lacks_pairs or self._is_full(sites):
                    break
                previous, _ = self._run(sites, operators, coarse)
                if coarse.is_capped:
                    break
            fine = _compressor(self.state, cutoff, self.max_bond, log_scale=chain.log_scale)
            probs, log_trace = self._run(chain.sites, operators, fine)
            change = float((probs - previous).abs().max())
            # Two runs can agree after both shifted weight between branches of the state. The trace
            # shows that. On a long chain, a probability moves by about a fifth as much as it does.
            drift = abs(log_trace) / (3 if fine.trace_weight else len(chain.sites))
            if change <= self.tolerance and drift <= self.tolerance and not chain.lacks_pairs:
                return probs, cutoff, fine.subspaces
            if chain.lacks_pairs or self._is_full(chain.sites) or fine.is_capped:
                break
            cutoff, previous = cutoff / _STEP, probs
        reached = "" if change is None else f" The last two estimates differed by {change:.1e}."
        raise BondLimitError(
            f"qgen.mps could not confirm a tolerance of {self.tolerance:g} with bonds of up to "
            f"max_bond={self.max_bond}.{reached} Raise max_bond or the tolerance, or use "
            "'qgen.statevector' if the states fit in memory."
        )

    def replay(
        self, operators: Sequence[torch.Tensor], cutoff: float, subspaces: list[Subspace]
    ) -> torch.Tensor:
        with torch.no_grad():
            chain = _chain(self.state, cutoff, self.max_bond, operators[0].device)
        compressor = _compressor(self.state, cutoff, self.max_bond, replay=iter(subspaces))
        return self._run(chain.sites, operators, compressor)[0]

    def _is_full(self, sites: Ring) -> bool:
        return max(map(len, sites)) >= self.max_bond

    def _run(
        self, ring: Ring, operators: Sequence[torch.Tensor], compressor: Compressor
    ) -> tuple[torch.Tensor, float]:
        rows = coarse_grain(ring, self.stages, operators, compressor)
        return rows[1:] / rows[0], float(rows[0].detach().log() + compressor.log_scale)


def solve_all(jobs: Sequence[Job], operators: Sequence[torch.Tensor]) -> torch.Tensor:
    """The probabilities of jobs that share a plan, differentiable in its operators."""
    keep = torch.is_grad_enabled() and any(operator.requires_grad for operator in operators)
    return _Solved.apply(jobs, keep, *operators)


def _side_by_side(function: Any, items: Sequence[Any]) -> list[Any]:
    # The matrices are too small to share out, so each thread takes whole states.
    def alone(item: Any) -> Any:
        torch.set_num_threads(1)
        return function(item)

    n_threads = thread_limit()
    with one_thread():
        return thread_map(alone, items, n_threads)


class _Solved(torch.autograd.Function):
    """Holds no graph. The backward pass replays one state at a time, so memory stays flat."""

    @staticmethod
    def forward(
        ctx: Any, jobs: Sequence[Job], keep: bool, *operators: torch.Tensor
    ) -> torch.Tensor:
        constants = [operator.detach() for operator in operators]

        def solve(job: Job) -> tuple[torch.Tensor, Any]:
            probs, *record = job.solve(constants)
            return probs, record if keep else None

        probs, ctx.records = zip(*_side_by_side(solve, jobs), strict=True)
        ctx.jobs = jobs
        ctx.save_for_backward(*operators)
        return torch.stack(probs)

    @staticmethod
    def backward(ctx: Any, d_probs: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("qgen.mps has no second derivatives. Use 'qgen.statevector'.")
        operators = [operator.detach().requires_grad_() for operator in ctx.saved_tensors]

        def pull_back(row: int) -> Sequence[torch.Tensor]:
            with torch.enable_grad():
                probs = ctx.jobs[row].replay(operators, *ctx.records[row])
            return torch.autograd.grad(probs, operators, d_probs[row], materialize_grads=True)

        # A Jacobian asks for one row at a time.
        rows = d_probs.any(1).nonzero().flatten().tolist() or [0]
        by_operator = zip(*_side_by_side(pull_back, rows), strict=True)
        return None, None, *map(sum, by_operator)
