"""Exact results with the spread that shots would give them, for training against that spread."""

from collections.abc import Callable
from typing import Any

import pennylane as qml
import torch
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.tape import QuantumScript

# Keeps the slope of a square root finite where an outcome is certain.
_LEAST_VARIANCE = 1e-8


def with_shot_noise(run: Callable[[QuantumScript], Any], tape: QuantumScript, shots: int) -> Any:
    """The results of `tape` plus Gaussian noise, whose size is differentiated too.

    Probabilities get the covariance of a multinomial. Expectation values get their own variance,
    independently of each other.
    """
    measurements = tape.measurements
    variances = [qml.var(mp.obs) for mp in measurements if _needs_variance(mp)]
    results = run(tape.copy(measurements=measurements + variances) if variances else tape)
    results = results if isinstance(results, tuple) else (results,)
    spreads, noisy = iter(results[len(measurements) :]), []
    for mp, value in zip(measurements, map(torch.as_tensor, results), strict=False):
        if isinstance(mp, ProbabilityMP):
            noisy.append(noisy_probabilities(value, shots))
        elif isinstance(mp, ExpectationMP):
            noise = _draw(torch.as_tensor(next(spreads)) if _needs_variance(mp) else 1 - value**2)
            noisy.append(value + noise / shots**0.5)
        else:
            raise ValueError(f"train_shots needs probabilities or expectation values, not {mp}.")
    return tuple(noisy) if len(noisy) > 1 else noisy[0]


def noisy_probabilities(probs: torch.Tensor, shots: int) -> torch.Tensor:
    """`probs` plus Gaussian noise with the covariance of the frequencies in that many shots."""
    draws = _draw(probs) / shots**0.5
    return probs + draws - probs * draws.sum(-1, keepdim=True)


def _draw(variance: torch.Tensor) -> torch.Tensor:
    return variance.clamp(min=_LEAST_VARIANCE).sqrt() * torch.randn_like(variance)


def _needs_variance(mp: MeasurementProcess) -> bool:
    """The square of a Pauli word is 1, so its variance follows from its mean."""
    if not isinstance(mp, ExpectationMP) or mp.obs is None:
        return False
    return list((mp.obs.pauli_rep or {}).values()) != [1]
