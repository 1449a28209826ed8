"""What objects keep that changes with use, and decides no result.

A fingerprint leaves out only what is listed here, so a missing entry costs a rerun, and can never
bring back an old result. Classes are given by name, so that none of their packages is imported.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

# A device's generator is among these because the seed of a fit decides its shots.
_DEVICE = {"tracker", "_debugger", "_rng", "_prng_key", "_prng_seed"}

_RUN_TIME_ATTRIBUTES = {
    "pennylane.QNode": {"_tape", "_qfunc_output", "_gradient_fn", "capture_cache"},
    "pennylane.Device": _DEVICE,
    "pennylane.DefaultQubit": {"_state_cache"},
    "pennylane.DefaultTensor": {"_quimb_circuit"},
    "pennylane.QubitDevice": {"_num_executions", "_samples"},
    "pennylane.Operator": {
        "_batch_size",
        "_ndim_params",
        "_hash",
        "_pauli_rep",
        "_hyperparameters",
    },
    "pennylane.CompositeOp": {"_has_overlapping_wires", "_overlapping_ops", "_grouping_indices"},
    "pennylane_lightning.LightningBase": {"_statevector", "_intermediate_states"},
    "pennylane_qiskit.QiskitDeviceLegacy": {"_reg", "_creg", "_circuit", "_current_job", "_state"},
    "pennylane_qiskit.QiskitDevice": {"_current_job", "_service", "_session"},
    "pennylane_cirq.CirqDevice": {
        "circuit",
        "pre_rotated_circuit",
        "_initial_state",
        "_result",
        "_state",
    },
    "pennylane_ionq.IonQDevice": {"input", "job", "histograms"},
    "braket.BraketQubitDevice": {"_circuit", "_task"},
}
# Those of them that can't be pickled after a run, and that the next run makes anew.
_NATIVE_ATTRIBUTES = {
    "_tape",
    "_qfunc_output",
    "_statevector",
    "_intermediate_states",
    "_current_job",
    "_result",
    "_task",
}


def _qiskit_backend(backend: Any) -> list[Any]:
    # A real chip is calibrated every day, and its paid fits must outlast that.
    target = {} if hasattr(backend, "service") else backend.target
    calibration = {
        f"{gate} {qubits} {each}" for gate in target for qubits, each in target[gate].items()
    }
    return [type(backend), backend.name, dict(backend.options.items()), calibration]


def _aer_noise(noise: Any) -> list[Any]:
    # Each error has a random id. Passes add noise of their own, such as relaxation during delays.
    errors = [{**error, "id": None} for error in noise.to_dict()["errors"]]
    return [errors, sorted(noise.basis_gates), len(noise._custom_noise_passes)]


def _operator(op: Any) -> list[Any]:
    # Its dict of hyperparameters is made on first use.
    return [type(op), op.hyperparameters, lasting_state(type(op), vars(op))]


def _stream(stream: Any) -> list[Any]:
    if not stream.closed and not stream.writable():
        raise TypeError(f"cannot look into the open file {stream!r}")
    return []


def _nothing(_: Any) -> list[Any]:
    return []


_STAND_INS: dict[str, Callable[[Any], list[Any]]] = {
    "builtins.property": lambda member: [member.fget, member.fset],
    "builtins.staticmethod": lambda member: [member.__func__],
    "builtins.classmethod": lambda member: [member.__func__],
    "builtins.method": lambda method: [method.__func__, method.__self__],
    "functools.cached_property": lambda member: [member.func],
    "weakref.ReferenceType": lambda reference: [reference()],
    "_thread.lock": _nothing,
    "_thread.RLock": _nothing,
    "_io.TextIOWrapper": _stream,
    "torch.RemovableHandle": _nothing,
    "pennylane.Operator": _operator,
    "pennylane.Wires": list,
    "numba.Dispatcher": lambda compiled: [compiled.py_func],
    "jaxlib.PjitFunction": lambda compiled: [compiled.__wrapped__],
    "qiskit.BackendV2": _qiskit_backend,
    "qiskit_aer.NoiseModel": _aer_noise,
    "qiskit_aer.AerProvider": _nothing,
}


def lasting_state(kind: type, state: dict[str, Any]) -> list[tuple[str, Any]]:
    """The attributes of an instance of `kind`, without those that only running it changes."""
    left_out = _run_time_attributes(kind)
    if "torch.Module" in _lineage(kind):
        # Hooks are filed under numbers that count all the hooks of the process.
        hooks = (k for k, v in state.items() if "_hooks" in k and isinstance(v, dict))
        state = state | {name: list(state[name].values()) for name in hooks}
    return [
        (name, each)
        for name, each in state.items()
        if name not in left_out and not isinstance(getattr(kind, str(name), None), cached_property)
    ]


def native_attributes(kind: type) -> set[str]:
    return _run_time_attributes(kind) & _NATIVE_ATTRIBUTES


def stand_in(value: Any) -> list[Any] | None:
    """What decides `value`, if its pickle is missing or changes by itself."""
    kind: type = type(value)
    for name in _lineage(kind):
        if name in _STAND_INS:
            return _STAND_INS[name](value)
    return None


@cache
def _run_time_attributes(kind: type) -> set[str]:
    return {each for name in _lineage(kind) for each in _RUN_TIME_ATTRIBUTES.get(name, ())}


@cache
def _lineage(kind: type) -> list[str]:
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in kind.__mro__]
