"""What every stand-in for a circuit needs: plain numbers, and to know that it is reached."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pennylane as qml
import torch
from pennylane.tape import QuantumScript

from ..._checks import to_numpy
from ...datasets.rows import take_rows
from ...devices.running import answered
from ...devices.scope import current
from ...studies.replays import Trained
from .product_states import ProductState

NONE_SEEN = "no circuit was seen to run"
_CACHED = "it keeps the results of its circuits in a cache, which a replay would read and spoil"

_NUMBERS = (qml.measurements.ExpectationMP, qml.measurements.VarianceMP)
with qml.QueuingManager.stop_recording():
    _ONE = qml.expval(qml.Z(0))
_obstacles: WeakKeyDictionary[Trained, str | None] = WeakKeyDictionary()


def obstacle(trained: Trained) -> str | None:
    """Why the model's circuits can't be replaced, if they can't.

    The same rows are predicted twice, with the real circuits, so a cache gets only true values.
    They are new to the model, so a cache shows even beside circuits that have none.
    """
    if trained not in _obstacles:
        try:
            if not (first := _count_circuits(trained)):
                _obstacles[trained] = NONE_SEEN
            else:
                _obstacles[trained] = _CACHED if _count_circuits(trained) < first else None
        except Exception as error:
            # It may run circuits in other processes, or take only whole batches.
            cause = str(error).partition("\n")[0].rstrip(".")
            _obstacles[trained] = f"it could not predict two rows while being watched ({cause})"
    return _obstacles[trained]


def check_reachable(trained: Trained) -> None:
    if reason := obstacle(trained):
        raise RuntimeError(reason)


def has_added_noise(trained: Trained) -> bool:
    """Whether a noise model applies to any of its circuits, which must be reachable."""
    is_noisy = []

    def answer(tape: QuantumScript, run: Any) -> Any:
        is_noisy.append(bool(current().skipped_noise))
        return on_numbers(blank, tape, run)

    _count_circuits(trained, answer)
    return any(is_noisy)


def _count_circuits(trained: Trained, answer: Callable = lambda tape, run: run(tape)) -> int:
    # The last rows, since other records may have predicted the first.
    rows = take_rows(trained.tested.inputs, np.arange(len(trained.tested))[-2:])
    with answered(answer) as reached:
        trained.model.predict(rows)
    return reached.n_circuits


def blank(tape: QuantumScript) -> Any:
    """Results of the right shapes that owe nothing to the circuit."""
    # An observable's own coefficients may hold the input.
    plain = [_ONE if isinstance(mp, _NUMBERS) else mp for mp in tape.measurements]
    return ProductState().results(plain, tape.shots, tape.batch_size)


def on_numbers(function: Callable[[QuantumScript], Any], tape: QuantumScript, run: Any) -> Any:
    """An answer for `answered`, from a function that takes a tape with NumPy's parameters."""
    parameters = tape.get_parameters(trainable_only=False)

    def with_values(*values: Any) -> Any:
        arrays = [to_numpy(value) for value in values]
        with qml.QueuingManager.stop_recording():
            return function(tape.bind_new_parameters(arrays, range(len(arrays))))

    if not is_traced(parameters):
        return like(with_values(*parameters), parameters)
    jax = sys.modules["jax"]
    shapes = jax.tree.map(jax.numpy.asarray, blank(tape))

    def typed(*values: Any) -> Any:
        return jax.tree.map(lambda a, b: np.asarray(a, b.dtype), with_values(*values), shapes)

    # Under jax.jit or jax.vmap, the numbers exist only once the compiled code runs.
    return jax.pure_callback(typed, shapes, *parameters, vmap_method="sequential")


def is_traced(values: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(values))


def like(results: Any, parameters: list[Any]) -> Any:
    """Tensors if the circuit got any, in their precision, as its own results would be."""
    if isinstance(results, tuple):
        return tuple(map(partial(like, parameters=parameters), results))
    tensors = [each for each in parameters if isinstance(each, torch.Tensor)]
    if not tensors or not isinstance(results, np.ndarray | np.generic):
        return results
    found = torch.as_tensor(results, device=tensors[0].device)
    if all(each.dtype == torch.float32 for each in tensors) and results.dtype.kind in "fc":
        return found.to(torch.complex64 if found.is_complex() else torch.float32)
    return found
