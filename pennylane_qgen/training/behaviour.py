"""What a model and a loss do, in a form that tells one fit's checkpoint from another's."""

import copy
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import torch
from pennylane.operation import Operator

from .._digest import digest
from ..devices.hardware.ledger import dry_run
from ..devices.plugins.profiles import own_noise
from ..devices.rewriting import with_rotations_only
from ..devices.running.seeding import seeded
from ..models import Model
from ..models.tensors import as_reals, saved_tensors
from .objective import Goal

# The attributes of our own layers that a digest holds. One more would change every file's digest,
# so all others go among the named settings.
_DIGESTED = {
    *("training", "n_wires", "n_qubits", "n_features", "n_circuits", "n_parts", "initial_scale"),
    *("in_channels", "out_channels", "padding", "white", "is_single_circuit"),
}
# Rows on which to try what only training uses.
_N_PROBES = 64


class Behaviour(NamedTuple):
    #: Of the model's weights and layers, and of the circuits, shots and loss of two inputs.
    digest: str
    #: The same, but of each `QubitChannel`'s own Kraus matrices, which differ between processors.
    format_2_digest: str
    #: Anything else, by name. A file that lacks a name is from before that was recorded.
    settings: dict[str, str | None]


def behaviour(model: Model, batch: Any, goal: Goal) -> Behaviour:
    """The device's name is left out, so that a fit can be finished on another simulator."""
    model, is_numeric = copy.deepcopy(model).eval(), goal.targets.dtype.kind == "f"
    with seeded(0), dry_run() as entries, model.routing(), torch.no_grad():
        output = torch.cat([model.run(batch[:1]), model.run(batch[-1:])])
        value = goal.loss(output[None], goal.targets[[0, -1]] if is_numeric else np.arange(2))
        # Simulators get templates whole, and other devices get their gates.
        tapes = [(with_rotations_only(each.tape), own_noise(each.device)) for each in entries]
        outlines = [
            [(_outline(tape, numbers), noise) for tape, noise in tapes]
            for numbers in (_numbers, attrgetter("data"))
        ]
        settings = {"augmentation": _augmentation(model, batch), "loss": _own_loss(goal, output)}
    layers = []
    for owner, layer in model.named_modules():
        digested, others = _attributes(layer)
        layers.append((type(layer).__qualname__, layer.extra_repr(), digested))
        settings |= {f"{owner}.{name}": each for name, each in others.items()}
    weights = [(name, as_reals(t)) for name, t in saved_tensors(model.state_dict()).items()]
    head = type(model.head).__name__, {name: str(v) for name, v in vars(model.head).items()}
    trainable = list(model.trainable_parameters())
    parts = layers, weights, trainable, head, _rounded(output), _rounded(value)
    current, format_2 = (digest((circuits, *parts)) for circuits in outlines)
    return Behaviour(current, format_2, settings)


def _attributes(layer: torch.nn.Module) -> tuple[dict[str, Any], dict[str, str | None]]:
    """Numbers such as a dropout rate, which may matter only in training: digested, and named."""
    is_ours = type(layer).__module__.startswith("pennylane_qgen.")
    digested, named = {}, {}
    for name, value in vars(layer).items():
        is_plain = isinstance(value, int | float | str)
        if name.startswith("_") or name == "chunk_size":
            continue
        if is_plain and (name in _DIGESTED or not is_ours):
            digested[name] = value
        elif is_ours:
            named[name] = repr(value) if is_plain else None
    return digested, named


def _augmentation(model: Model, batch: Any) -> str | None:
    rows = batch[np.arange(_N_PROBES) % len(batch)]
    with seeded(0):
        changed = model.augment(rows)
    return None if changed is rows else _rounded(changed)


def _own_loss(goal: Goal, output: torch.Tensor) -> str | None:
    """The user's loss with every class in the batch, since it may weigh each differently."""
    if goal.is_mean:
        return None
    targets = np.unique(goal.targets, axis=0)[:_N_PROBES]
    guesses = np.random.default_rng(0).uniform(size=(1, len(targets), output.shape[-1]))
    return _rounded(goal.loss(output.new_tensor(guesses), targets))


def _numbers(op: Operator) -> Sequence[Any]:
    """Many sets of Kraus matrices give one channel, so it counts by what it does to one matrix."""
    if not isinstance(op, qml.QubitChannel):
        return op.data
    kraus = np.array(qml.math.unwrap(op.data))
    probe = np.random.default_rng(0).random(kraus.shape[1:])
    result = np.sum(kraus @ probe @ kraus.conj().mT, axis=0)
    return [result.real + result.imag]


def _outline(tape: qml.tape.QuantumScript, numbers: Callable[[Operator], Sequence[Any]]) -> tuple:
    gates = [(op.name, str(op.wires), *map(_rounded, numbers(op))) for op in tape.operations]
    measurements = [(type(mp).__name__, str(mp.obs), str(mp.wires)) for mp in tape.measurements]
    return gates, measurements, list(tape.shots)


def _rounded(values: Any) -> str:
    """Computed values, which another machine may round differently, as one short number."""
    flat = np.ravel(qml.math.unwrap([values])[0])
    return f"{flat @ np.cos(np.arange(len(flat))):.4g}"
