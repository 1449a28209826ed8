"""What the runner needs to know about a device."""

from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Profile:
    """The defaults describe hardware, which is the safe guess for an unknown device."""

    # The fastest right gradient of an exact simulation.
    gradient: str = "parameter-shift"
    # How to get outcome probabilities: "probs", "density-matrix" or "z-strings".
    probabilities: str = "probs"
    # How states are loaded: "whole", "amplitudes", or "gates" where a short circuit is known.
    loading: str = "gates"
    is_remote: bool = True
    has_shots: bool = True
    has_channels: bool = True
    # Whether its own gradient also serves with shots, in place of parameter-shift.
    has_one_gradient: bool = False
    # Whether a batch of weights takes less time than its rows one by one.
    batches_weights: bool = True
    # The bytes of one sample's state are 16 times this to the power of the wires. 1 is no limit.
    growth: int = 1
    can_be_exact: bool = True
    is_traceable: bool = False
    # Whether it takes ``c_dtype=np.complex64``.
    has_single_precision: bool = False
    has_noisy_preparation: bool = True
    # From this many wires on, a later one of our simulators is faster, if it takes the circuit.
    slow_from: float = float("inf")
    # Whether it runs ``StatePrep``, or breaks it into gates by itself.
    takes_amplitudes: bool = True


simulator = partial(Profile, loading="amplitudes", is_remote=False, has_channels=False)
