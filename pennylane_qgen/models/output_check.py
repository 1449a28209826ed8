"""Refusing a module whose output isn't what its model takes it for.

A probability that is read as a logit is never negative, so it would always predict one class.
"""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import torch

from .._checks import TooLargeError
from ..devices.hardware.ledger import listed_entries
from ..devices.plugins.profiles import profile_of
from ..devices.running.seeding import seeded
from ..devices.scope import current
from .model import Model

# A true logit shows both signs within two or three draws, and misses them all once in 10⁷ times.
_DRAWS, _ROWS = 24, 4
_ROUNDING = 1e-5
_WAY_OUT = (
    'If it gives probabilities, pass output="probabilities" to TorchModel, or remove its last '
    'step. If it does give logits, pass output="logits".'
)

# From a model and a batch to its module's output, with one row a sample.
Raw = Callable[[Any, Any], torch.Tensor]


def check_output(model: Model, raw: Raw, batch: Any, output: str | None) -> None:
    """Raise an error if the module doesn't give `output`, or logits where that is None."""
    # Changed circuits, such as a twin's, may well give a constant, and a dry run's always do.
    is_changed = current().rewrites or current().answers or listed_entries() is not None
    if output == "logits" or is_changed:
        return
    batch = batch[:_ROWS]
    with seeded(0), torch.no_grad(), contextlib.suppress(TooLargeError):
        is_paid = any(profile_of(each.device).is_remote for each in model.circuits_of(batch[:1]))
        model = (model.on_device("qgen.statevector") if is_paid else copy.deepcopy(model)).eval()
        values = raw(model, batch)
        if output == "probabilities":
            if ((values < -_ROUNDING) | (values > 1 + _ROUNDING)).any():
                raise ValueError(
                    f'output="probabilities" needs values from 0 to 1, but the module gave '
                    f"{values.min():.3g} to {values.max():.3g}. For logits, leave it out."
                )
            return
        is_single = values.shape[1] == 1
        is_suspect = _has_one_sign if is_single else _are_probabilities
        if _for_any_weights(is_suspect, model, lambda: raw(model, batch), values):
            fault = (
                "a logit, but its output never changes sign, as after a sigmoid, so it would "
                "always predict one class"
                if is_single
                else "logits, but its outputs always lie between 0 and 1, as after a softmax, a "
                "sigmoid or qml.probs"
            )
            raise ValueError(f"the module must give {fault}. {_WAY_OUT}")


def _for_any_weights(
    holds: Callable[[torch.Tensor], bool],
    model: Model,
    run: Callable[[], torch.Tensor],
    values: torch.Tensor,
) -> bool:
    """Whether it `holds` of the outputs for weights far from the first, and so not by chance."""
    for draw in range(_DRAWS):
        if values.abs().max() > _ROUNDING and not holds(values):
            return False
        for parameter in model.trainable_parameters().values():
            # Ever larger, since ⟨Z⟩ of a small input keeps its sign under small weights.
            parameter.copy_(2 * 1.25**draw * torch.randn_like(parameter))
        # A module may refuse such weights, or overflow with them.
        with contextlib.suppress(ValueError, RuntimeError):
            more = run()
            values = torch.cat([values, more[more.isfinite().all(1)]])
    return holds(values)


def _has_one_sign(values: torch.Tensor) -> bool:
    return bool((values > _ROUNDING).any() != (values < -_ROUNDING).any())


def _are_probabilities(values: torch.Tensor) -> bool:
    return bool(((values > -_ROUNDING) & (values < 1 + _ROUNDING)).all())
