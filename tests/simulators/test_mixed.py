import pytest
from noisy_circuits import assert_matches_default_mixed
from support import INTERFACES


@pytest.mark.parametrize("seed", range(54))
def test_random_noisy_circuits_match_default_mixed(seed):
    assert_matches_default_mixed(seed, 1 + seed % 5, [0, 2, 5, 9][seed // 2 % 4], "torch")


@pytest.mark.parametrize("interface", [*INTERFACES, "torch.func"])
@pytest.mark.parametrize("seed", [100, 103])
def test_every_interface_matches_default_mixed(interface, seed):
    assert_matches_default_mixed(seed, 3, 5, interface)
