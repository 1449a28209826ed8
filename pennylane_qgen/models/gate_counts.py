"""Counting a circuit's trainable gates, for the uniform bound."""

from collections import Counter

import numpy as np
import pennylane as qml

from ..templates import ControlledU3
from ..templates.template import Template


def gate_uses(op: qml.operation.Operator) -> Counter:
    """How often each trainable gate occurs, where weights are distinct and inputs are NaN."""
    if isinstance(op, Template) and not isinstance(op, ControlledU3):
        return sum(map(gate_uses, op.decomposition()), Counter())
    angles = tuple(map(float, op.data))
    return Counter([(op.name, angles)] if angles and not np.isnan(angles).any() else [])
