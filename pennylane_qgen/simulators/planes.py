"""Complex numbers as real arrays with a last axis of planes: the real part, then the imaginary.

Frameworks disagree on the gradient of a complex number, so none crosses a bridge.
"""

import pennylane as qml
from pennylane.typing import TensorLike


def as_planes(values: TensorLike) -> TensorLike:
    """Real values get one plane."""
    if "complex" not in str(values.dtype):
        return values[..., None]
    return qml.math.stack([qml.math.real(values), qml.math.imag(values)], axis=-1)


def as_complex(planes: TensorLike) -> TensorLike:
    real = planes[..., 0]
    return real + 1j * planes[..., 1] if planes.shape[-1] == 2 else real + 0j
