"""Calling a QNode on a batch, whether it was written for a batch or for one sample."""

import functools
from collections.abc import Callable
from typing import Any

import pennylane as qml
import torch
from pennylane.tape import QuantumScript

from .._operators import rebound
from ..devices.rewriting import without_mid_measurements
from ..devices.running.qnodes import call_on_rows
from ..devices.scope import scoped
from .inspection import Habits

# Transforms of a QNode that are known to take a batch. Error mitigation, for one, doesn't.
_BATCH_TRANSFORMS = {
    *("add_noise", "insert", "defer_measurements", "split_non_commuting", "broadcast_expand"),
    *("decompose", "compile", "cancel_inverses", "merge_rotations", "remove_entanglement"),
}


class Broadcaster:
    """Finds out once how a QNode takes a batch, by comparing circuits. Nothing is run for that.

    If the circuit of a batch is that of its rows, the QNode gets the batch as it is. If not, as
    with ``x[0]``, ``torch.vmap`` builds one circuit for all the rows. A circuit whose gates depend
    on the values is built and run row by row.
    """

    def __init__(self, input_name: str) -> None:
        self.input_name = input_name
        self._ways: dict[tuple[int, ...], str] = {}

    def __call__(self, qnode: Any, **arguments: Any) -> Any:
        """The QNode's results, each with the batch as its first axis."""
        batch = arguments[self.input_name]
        way = self._ways.get(tuple(batch.shape[1:])) or self._find_way(qnode, arguments)
        if way == "rows":
            rows = [qnode(**arguments | {self.input_name: row.clone()}) for row in batch]
            leaves, structure = zip(*map(qml.pytrees.flatten, rows), strict=True)
            columns = [
                torch.stack(list(map(torch.as_tensor, c))) for c in zip(*leaves, strict=True)
            ]
            return qml.pytrees.unflatten(columns, structure[0])
        if way == "mapped":
            if (results := call_on_rows(qnode, arguments, self.input_name)) is not None:
                return results
            # Each call has a function of its own here, so a trace would never be used again.
            qnode = qml.QNode.__copy__(qnode)
            qnode.func = self._mapped(qnode.func)
            with scoped(traces=None):
                return qnode(**arguments)
        return qnode(**arguments)

    def __fingerprint__(self) -> str:
        return self.input_name  # What it has found out changes no result.

    @torch.no_grad()
    def _find_way(self, qnode: qml.QNode, arguments: dict[str, Any]) -> str:
        function, batch = qnode.func, arguments[self.input_name]
        transforms = (each.tape_transform for each in qnode.compile_pipeline)
        if not {getattr(each, "__name__", "") for each in transforms} <= _BATCH_TRANSFORMS:
            return "rows"
        # With as many rows as features, x[j] would pass for a feature.
        size = next(n for n in range(3, 9) if n not in batch.shape[1:])
        probe = batch[torch.linspace(0, len(batch) - 1, size).round().long()]

        def circuit(build: Callable, inputs: torch.Tensor) -> QuantumScript:
            tape = qml.tape.make_qscript(build)(**arguments | {self.input_name: inputs.clone()})
            return without_mid_measurements(tape)

        def matches(build: Callable) -> bool:
            try:
                tapes, _ = qml.transforms.broadcast_expand(circuit(build, probe))
                return len(tapes) == size and all(map(_are_equal, tapes, rows))
            except Exception:  # Code for one sample can fail on a batch in any way.
                return False

        try:
            with Habits() as habits:
                rows = [circuit(function, row) for row in probe]
        except (IndexError, ValueError, RuntimeError):
            return "batch"  # It reads inputs[:, j]. If it is simply broken, the real call says how.
        builds = (
            {} if habits.reads_values else {"batch": function, "mapped": self._mapped(function)}
        )
        # vmap keeps a reduction within its row, whatever the values are.
        ways = reversed(builds) if habits.reduces else builds
        way = next((way for way in ways if matches(builds[way])), "rows")
        # Equal rows can't show that a circuit mixes them.
        if not torch.equal(probe[0], probe[-1]) or not torch.equal(probe[0], probe[1]):
            self._ways[tuple(batch.shape[1:])] = way
            return way
        return way if len(batch) == 1 else "rows"

    def _mapped(self, function: Callable) -> Callable:
        @functools.wraps(function)
        def circuit(**arguments: Any) -> Any:
            built: dict[str, Any] = {}

            def parameters(sample: torch.Tensor) -> list[torch.Tensor]:
                with qml.queuing.AnnotatedQueue() as queue:
                    built["returned"] = function(**arguments | {self.input_name: sample})
                built["gates"] = QuantumScript.from_queue(queue).operations
                return [p for op in built["gates"] for p in op.data if isinstance(p, torch.Tensor)]

            stacked = torch.vmap(parameters)(arguments[self.input_name])
            # vmap repeats what the rows share without copying it.
            values = (p if p.stride(0) else p[0] for p in stacked)
            for op in built["gates"]:
                data = [next(values) if isinstance(p, torch.Tensor) else p for p in op.data]
                with qml.QueuingManager.stop_recording():
                    rebuilt = rebound(op, data) if data else op
                qml.QueuingManager.append(rebuilt)
            for measurement in measurements_in(built["returned"]):
                qml.QueuingManager.append(measurement)
            return built["returned"]

        return circuit


def measurements_in(returned: Any) -> list[qml.measurements.MeasurementProcess]:
    def is_measurement(value: Any) -> bool:
        return isinstance(value, qml.measurements.MeasurementProcess)

    return qml.pytrees.flatten(returned, is_leaf=is_measurement)[0]


def _are_equal(first: QuantumScript, second: QuantumScript) -> bool:
    options = {"check_interface": False, "check_trainability": False, "atol": 1e-6}
    return len(first) == len(second) and all(
        qml.equal(a, b, **options) for a, b in zip(first, second, strict=True)
    )
