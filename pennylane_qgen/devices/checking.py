"""A few small circuits that tell whether a device computes what ``default.qubit`` does."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pennylane as qml
import torch
from pennylane.devices import DefaultQubit, Device
from pennylane.tape import QuantumScript

from .._checks import to_numpy
from .hardware.ledger import within_budget
from .interception import plain_execute
from .plugins.profiles import check_installed, open_device, profile_of
from .running.backend import Backend
from .scope import Run

if TYPE_CHECKING:
    import pandas as pd

N_CIRCUITS = 10
_N_WIRES = 3
_DEFAULT_SHOTS = 1000
_ROUNDING = 1e-4
# What a chip's own noise may take from a value, in circuits of a few gates.
_CHIP_NOISE = 0.15


@torch.enable_grad()
def check_device(
    qdevice: str | Device | Callable[[int], Device],
    shots: int | None = None,
    *,
    max_circuits: int = N_CIRCUITS,
) -> "pd.DataFrame":
    """Compare a device with ``default.qubit``, on 10 circuits of up to three qubits.

    They take the same way to the device as a model's circuits. An exact device may be off by 10⁻⁴.
    Shots may add four standard errors, and a remote device another 0.15 for its noise.

    Args:
        qdevice: A device's name, a device, or a function from a number of wires to a device.
        shots: Samples a circuit. By default the device's own. Without any, a remote device takes
            1,000 and a local one is exact.
        max_circuits: The budget. Error mitigation needs a larger one.

    Returns:
        A row for each check, with its largest ``error``, the error ``allowed``, and ``passed``.

    >>> bool(qg.devices.check_device("lightning.qubit").passed.all())
    True
    """
    import pandas as pd

    if isinstance(qdevice, str):
        check_installed(qdevice)
        device = open_device(qdevice, _N_WIRES, shots, single=False)
    else:
        device = qdevice if isinstance(qdevice, Device) else qdevice(_N_WIRES)
    is_remote = profile_of(device).is_remote
    if shots is None:
        shots = device.shots.total_shots or (_DEFAULT_SHOTS if is_remote else None)
    backend = Backend(device, shots)
    found = within_budget(lambda: dict(_values(backend.run)), "the check", max_circuits)
    expected = dict(_values(lambda tape: plain_execute([tape], DefaultQubit(), "backprop")[0]))
    table = pd.DataFrame(
        {"error": {name: np.abs(found[name] - expected[name]).max() for name in expected}}
    )
    table["allowed"] = _ROUNDING + (4 / shots**0.5 if shots else 0) + _CHIP_NOISE * is_remote
    table["passed"] = table.error <= table.allowed
    return table.rename_axis("check")


def _values(run: Run) -> Iterator[tuple[str, np.ndarray]]:
    """Each check's numbers. The fault that it looks for moves them by far more than noise."""

    def numbers(gates: list, *measurements: Any) -> np.ndarray:
        results = run(QuantumScript(gates, measurements))
        return np.array([to_numpy(each) for each in results])

    yield (
        "order of wires",
        numbers([qml.X(0), qml.RY(0.3, 1), qml.RY(0.2, 2)], qml.probs([0, 1, 2])),
    )
    batch = [qml.RY(np.array([0.4, 2.7]), 0), qml.CNOT([0, 1])]
    yield "batch of inputs", numbers(batch, qml.probs([1]))
    turns = [qml.RY(1.3, 0), qml.RX(1.3, 1)]
    yield "X and Y bases", numbers(turns, qml.expval(qml.X(0)), qml.expval(qml.Y(1)))
    state = qml.StatePrep(np.array([0.1, 0.9j, 0.3, -0.3]), [0, 1])
    yield "state from amplitudes", numbers([state], qml.probs([0, 1]))
    angles = torch.tensor([1.2, -1.0], dtype=torch.float64, requires_grad=True)
    gates = [
        qml.DiagonalQubitUnitary(np.exp([0j, 0.3j]), 0),
        qml.RY(angles[0], 0),
        qml.QubitUnitary(qml.RY(0.3, 0).matrix(), 0),
        qml.RX(angles[1], 1),
        qml.QubitUnitary(qml.RX(2.5, 0).matrix(), 1),
    ]
    values = run(QuantumScript(gates, [qml.expval(qml.Z(0)), qml.expval(qml.Z(1))]))
    (gradient,) = torch.autograd.grad(values[0] - values[1], angles)
    yield "gradient through fixed matrices", gradient.numpy()
