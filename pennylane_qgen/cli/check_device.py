"""``qgen check-device``"""

import runpy
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import pennylane_qgen as qg

from .running import plain_errors


def check_device(
    device: Annotated[
        str, Argument(help="A PennyLane device's name, or a Python file that defines `device`.")
    ],
    shots: Annotated[
        int | None, Option(help="Samples a circuit. By default 1,000 if remote, and else exact.")
    ] = None,
    max_circuits: Annotated[
        int, Option(help="The budget. Error mitigation needs a larger one.")
    ] = 10,
) -> None:
    """Compare a GPU or a provider's device with default.qubit, on 10 small circuits."""
    with plain_errors(qg.devices.JobError):
        qdevice = _defined_in(Path(device)) if device.endswith(".py") else device
        table = qg.devices.check_device(qdevice, shots, max_circuits=max_circuits)
    print(table.to_string(float_format="{:.2g}".format, index_names=False))
    if not table.passed.all():
        raise Exit(1)


def _defined_in(path: Path) -> Any:
    import pennylane as qml

    device = runpy.run_path(str(path), run_name="checked_device").get("device")
    if not isinstance(device, qml.devices.Device):
        raise ValueError(f"{path} must set `device = qml.device(...)`, with 3 wires or more.")
    return device
