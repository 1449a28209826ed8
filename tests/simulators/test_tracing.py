"""A replay on other values must give what the function gives, also where it writes into arrays."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from pennylane_qgen.simulators.tracing.graph import Replay, UntraceableError
from pennylane_qgen.simulators.tracing.recording import record

RECORDED, OTHER = [1.0, 2.0, 3.0], [-4.0, 5.5, -0.5]


def seen_through_a_view(write):
    def function(x):
        whole = 2 * x
        view = whole[:2]
        write(whole)
        return view + 0

    return function


def floor_divided(x):
    x //= 3


def a_copy_is_changed(x):
    doubled = 2 * x
    copied = doubled.astype(float)
    copied += 1
    return doubled * copied


FUNCTIONS = {
    "inplace=True": (torch.tensor, seen_through_a_view(torch.nn.ReLU(inplace=True))),
    "an operator": (torch.tensor, seen_through_a_view(floor_divided)),
    "out=": (torch.tensor, seen_through_a_view(lambda x: torch.sin(x, out=x))),
    "out=None": (torch.tensor, lambda x: functional.normalize(x, dim=0) * torch.norm(x)),
    "astype": (np.array, a_copy_is_changed),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_replay_gives_what_the_function_does(name):
    array, function = FUNCTIONS[name]
    replay = Replay(record(function, [array(RECORDED)]))
    assert np.allclose(replay(array(OTHER)), function(array(OTHER)))


def the_same_array_is_changed(x):
    doubled = 2 * x
    alias = np.real(doubled)
    alias += 1
    return doubled


@pytest.mark.parametrize(
    ("array", "function"),
    [(torch.tensor, torch.nn.ReLU(inplace=True)), (np.array, the_same_array_is_changed)],
)
def test_a_write_that_a_replay_would_miss_is_refused_before_it_happens(array, function):
    values = array(OTHER)
    with pytest.raises(UntraceableError, match="writes into"):
        record(function, [values])
    assert values.tolist() == OTHER
