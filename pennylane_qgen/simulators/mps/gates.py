"""Gates and channels as Pauli transfer matrices: R with ⟨P⟩ → Σ_Q R_PQ ⟨Q⟩, which is real.

A long chain has thousands of gates of a few forms, so all those of one form are computed at once.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Channel, Operator

from ..._checks import to_numpy
from ..._operators import rebound
from ...states.paulis import pauli_strings
from .schedule import FusedGate, Wires

# The step of the differences that show where a gate's derivatives point.
_PROBE = 0.01
# A part of a gate that is this much smaller than its derivative is lost in rounding.
FAINTEST = 0.004

# Gates whose matrices PennyLane computes for a whole batch of torch angles.
ROTATIONS = (
    *(qml.RX, qml.RY, qml.RZ, qml.Rot, qml.PhaseShift),
    *(qml.CRX, qml.CRY, qml.CRZ, qml.CRot, qml.IsingXX, qml.IsingYY, qml.IsingZZ),
)

# The parameters of each operation of some gates of one form. Each has an axis for the gates.
Parameters = list[list[torch.Tensor]]


def form_of(gate: FusedGate, wires: Wires) -> Hashable:
    """What gates have in common if they differ only in their wires and in their parameters."""
    return tuple((_form_of(op), *map(wires.index, op.wires.labels)) for op in gate.ops)


def _form_of(op: Operator) -> Hashable:
    trainable = tuple(getattr(parameter, "requires_grad", False) for parameter in op.data)
    if type(op) in ROTATIONS:
        return op.name, trainable
    # A noise model has many of these, and their Kraus matrices are slow to make.
    if isinstance(op, Channel) and type(op).__module__.startswith("pennylane."):
        return type(op), repr(op.hyperparameters), *(to_numpy(p).tobytes() for p in op.data)
    return id(op) if any(trainable) else _kraus_of(op).astype(complex).tobytes()


def _kraus_of(op: Operator) -> np.ndarray:
    matrices = op.kraus_matrices() if isinstance(op, Channel) else [op.matrix()]
    return np.array([to_numpy(matrix) for matrix in matrices])


class GateBatch:
    """Gates of one form. `wires` are those of the first, in the order that the matrices take."""

    def __init__(self, gates: Sequence[FusedGate], wires: Wires) -> None:
        self.ops, self.wires, self.size = gates[0].ops, wires, len(gates)
        self.parameters = [
            _stacked([gate.ops[k] for gate in gates] if type(op) in ROTATIONS else [op])
            for k, op in enumerate(self.ops)
        ]

    def transfer(self, parameters: Parameters | None = None) -> torch.Tensor:
        """Shape (gates, 4, 4) on one wire, and (gates, 16, 16) on two."""
        total = None
        for op, values in zip(self.ops, parameters or self.parameters, strict=True):
            matrix = _widened(_transfer(op, values), [*map(self.wires.index, op.wires)], self.wires)
            total = matrix if total is None else matrix @ total
        assert total is not None
        return total.expand(self.size, -1, -1)

    def halves(self, nudge: float) -> "Halves":
        """The gates cut in two. Faint ones have every trained parameter moved by `nudge` first."""
        matrices = _across(self.transfer())
        fixed = matrices.detach()
        slopes = list(self._slopes()) if matrices.requires_grad else []
        # The share of the gate that lies where its derivatives point.
        left, values, right = torch.linalg.svd(fixed)
        strengths = torch.ones(self.size, dtype=torch.float64)
        for slope in slopes:
            along = (left.mT @ slope @ right.mT).abs().amax(-1)
            strengths = strengths.minimum(((values + 1e-12) / along).amin(-1))
        if nudge:
            shifts = nudge * (strengths < FAINTEST)
            matrices = _across(
                self.transfer([[_moved(p, shifts) for p in each] for each in self.parameters])
            )
            strengths = strengths.clamp(min=FAINTEST)
        span = [matrices.detach(), *slopes]
        if nudge:
            span.append(fixed)
        # One half is a fixed basis, on the side that needs fewer, so that the other is smooth.
        on_left, on_right = _basis(span), _basis([each.mT for each in span])
        if on_left.shape[2] <= on_right.shape[2]:
            pair = on_left.mT, on_left.mT @ matrices
        else:
            pair = on_right.mT @ matrices.mT, on_right.mT
        return Halves([half.unflatten(2, (4, 4)) for half in pair], float(strengths.min()))

    @torch.no_grad()
    def _slopes(self) -> Iterator[torch.Tensor]:
        """The derivative with respect to each trained number."""
        for k, values in enumerate(self.parameters):
            for j, value in enumerate(values):
                for unit in torch.eye(value[0].numel()) if value.requires_grad else []:
                    ends = []
                    for step in (_PROBE, -_PROBE):
                        moved = [list(each) for each in self.parameters]
                        moved[k][j] = value + step * unit.view(value.shape[1:])
                        ends.append(_across(self.transfer(moved)))
                    yield (ends[0] - ends[1]) / (2 * _PROBE)


@dataclass(frozen=True)
class Halves:
    """A and B, of shape (gates, rank, 4, 4), with R = Σ A[k] ⊗ B[k].

    `strength` is the least ratio of a part of a gate to that part's derivative, up to 1. For
    ``IsingZZ`` near 0, it is half the angle.
    """

    sides: list[torch.Tensor]
    strength: float


def _moved(value: torch.Tensor, shifts: torch.Tensor) -> torch.Tensor:
    return value + shifts.view(-1, *[1] * (value.ndim - 1)) if value.requires_grad else value


def _across(transfer: torch.Tensor) -> torch.Tensor:
    """Rows for the output and input of the first wire, and columns for those of the second."""
    return transfer.reshape(-1, 4, 4, 4, 4).transpose(2, 3).reshape(-1, 16, 16)


def _basis(matrices: list[torch.Tensor]) -> torch.Tensor:
    vectors, values, _ = torch.linalg.svd(torch.cat(matrices, 2), full_matrices=False)
    return vectors[..., : int((values > 1e-10).sum(1).max())]


def _stacked(ops: Sequence[Operator]) -> list[torch.Tensor]:
    columns = zip(*(op.data for op in ops), strict=True)
    stacked = [_in_double(torch.stack([*map(_as_tensor, column)])) for column in columns]
    if not all(each.isfinite().all() for each in stacked):
        raise ValueError(f"a parameter of {ops[0].name} is NaN or infinite.")
    return stacked


def _as_tensor(value: Any) -> torch.Tensor:
    return value.cpu() if isinstance(value, torch.Tensor) else torch.tensor(np.asarray(value))


def _in_double(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float64))


def _transfer(op: Operator, values: list[torch.Tensor]) -> torch.Tensor:
    if type(op) in ROTATIONS:
        kraus = op.compute_matrix(*values)[:, None]
    elif isinstance(op, Channel) or not any(value.requires_grad for value in values):
        kraus = _kraus_of(op)[None]
    else:
        kraus = rebound(op, [v[0] for v in values]).matrix()[None, None]
    operators = torch.as_tensor(kraus).to(torch.complex128)
    strings = operators.new_tensor(pauli_strings(len(op.wires))).flatten(1)
    joint = torch.einsum("nkab,nkcd->nacbd", operators, operators.conj()).flatten(3).flatten(1, 2)
    return (strings.conj() @ joint @ strings.T).real / 2 ** len(op.wires)


def _widened(matrix: torch.Tensor, positions: list[int], wires: Wires) -> torch.Tensor:
    if positions == [*range(len(wires))]:
        return matrix
    if positions == [1, 0]:
        return matrix.reshape(-1, 4, 4, 4, 4).permute(0, 2, 1, 4, 3).reshape(-1, 16, 16)
    identity, matrix = torch.eye(4, dtype=matrix.dtype), matrix.contiguous()
    return torch.kron(matrix, identity) if positions == [0] else torch.kron(identity, matrix)
