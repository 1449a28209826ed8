"""Running a plan on one state, and then sending the observables back through it.

A run is a product of tensors. The way back gives the environment of each, which is the derivative
of every result with respect to it. The environments of the cells are the gradient, and those of the
bonds say how much the results depend on what the bonds have lost.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .compression import Compressed, Ring, Spectrum, compress
from .motion import Environments
from .plan import Operand, Plan

# From the environments of a step's sites to those of the sites before it. Each has a batch axis.
PullBack = Callable[[Ring], Ring]

_FEW_DIRECTIONS = 20


@dataclass(frozen=True)
class Run:
    """The results of a plan, and their derivatives with respect to its numbers if it has any.

    `effects` has an array (outcomes, bonds) for the state and for each stage but the last. It holds
    the typical size of what a bond's loss does to an outcome.
    """

    values: np.ndarray
    jacobian: np.ndarray | None
    effects: list[np.ndarray]
    largest_bonds: list[int]


def coarse_grain(
    state: Compressed, plan: Plan, outcomes: np.ndarray, cutoffs: np.ndarray, max_bond: int
) -> Run:
    """`outcomes` has the weight of each result in each probability. `cutoffs` has one a stage."""
    readout = plan.readout.array
    shape = len(readout) - 1, len(plan.numbers)
    jacobian = np.zeros(shape, np.float32) if plan.numbers.requires_grad else None
    effects: list[list[np.ndarray]] = [[] for _ in range(len(cutoffs) + 1)]
    largest_bonds = [0] * len(effects)
    way_back: list[PullBack] = []

    def watch(compressed: Compressed, level: int) -> None:
        def note(environments: Ring) -> Ring:
            bonds = zip(compressed.sites, environments, compressed.spectra, strict=True)
            effects[level] += [_effect(*bond, outcomes) for bond in bonds]
            return environments

        largest_bonds[level] = max(largest_bonds[level], *map(len, compressed.sites))
        way_back.append(note)

    def compressing(ring: Ring, level: int) -> Ring:
        compressed = compress(ring, cutoffs[level - 1], max_bond, plan.discount)
        way_back.append(partial(Environments, compressed, ring=None if jacobian is None else ring))
        watch(compressed, level)
        return compressed.sites

    watch(state, 0)
    ring: Ring = state.sites
    for level, cells in enumerate(plan.stages, 1):
        ring = _apply(cells, ring, way_back, jacobian)
        if any(site.shape[1] == 1 for site in ring):
            ring = _merge(ring, _runs_with_one_output(ring), way_back)
        if level < len(plan.stages):
            if any(site.shape[1] > 4 for site in ring):
                ring = _split(compressing(ring, level), way_back)
            ring = compressing(ring, level)

    # Two halves, so that the largest tensor has 16 values between its bonds and not 256.
    ring = _merge(ring, [len(ring) // 2, len(ring) - len(ring) // 2], way_back)
    vector = np.tensordot(ring[0], ring[1], ([0, 2], [2, 0]))
    trace, *values = readout @ vector.ravel()
    results = np.array(values) / trace
    centred = readout[1:] - np.outer(results, readout[0])
    observables = centred.reshape(-1, 1, *vector.shape) / trace
    environments: Ring = [observables @ ring[1].T, observables.swapaxes(2, 3) @ ring[0].T]
    for pull_back in reversed(way_back):
        environments = pull_back(environments)
    if jacobian is not None:
        rows = np.eye(len(readout))[1:]
        jacobian[:, plan.readout.place] = np.kron(rows, vector.ravel() / trace)
    return Run(results, jacobian, [np.transpose(each) for each in effects], largest_bonds)


def _effect(
    site: np.ndarray, environment: np.ndarray, spectrum: Spectrum, outcomes: np.ndarray
) -> np.ndarray:
    """The lost norm, times what a unit of norm does in the smaller directions that were kept.

    A small bond has few of those to judge by, so its effect is taken to be larger.
    """
    tail = slice(len(site) // 3, None)
    shares = outcomes @ np.einsum("napb,apb->na", environment[:, tail], site[tail])
    shares /= spectrum.kept[tail]
    typical = np.sqrt(np.einsum("na,na->n", shares, shares) / shares.shape[1])
    return spectrum.lost * max(1, _FEW_DIRECTIONS / len(site)) ** 0.7 * typical


def _apply(
    cells: Sequence[Operand], ring: Ring, way_back: list[PullBack], jacobian: np.ndarray | None
) -> Ring:
    groups = _cut(ring, [cell.array.shape[3].bit_length() // 2 for cell in cells])

    def forward(cell: np.ndarray, sites: Ring) -> np.ndarray:
        joined, (left, size, right, _) = _joins(sites)[-1], cell.shape
        site = (cell.reshape(-1, cell.shape[3]) @ joined).reshape(-1, size, right, joined.shape[2])
        return site.swapaxes(2, 3).reshape(len(joined) * left, size, -1)

    def backward(cell: Operand, sites: Ring, environment: np.ndarray) -> Ring:
        joins, (*_, right, inputs) = _joins(sites), cell.array.shape
        batch = len(environment), len(joins[-1])
        environment = environment.reshape(*batch, -1, joins[-1].shape[2], right).swapaxes(3, 4)
        environment = environment.reshape(*batch, -1, joins[-1].shape[2])
        if jacobian is not None:
            slope = (environment @ joins[-1].swapaxes(1, 2)).sum(1)
            jacobian[:, cell.place] = slope.reshape(len(slope), -1)
        return _unjoin(sites, joins, cell.array.reshape(-1, inputs).T @ environment)

    way_back.append(
        lambda above: [each for part in map(backward, cells, groups, above) for each in part]
    )
    return [forward(cell.array, sites) for cell, sites in zip(cells, groups, strict=True)]


def _runs_with_one_output(ring: Ring) -> list[int]:
    """The lengths of runs in which sites with no wire left join a neighbour."""
    starts = [index for index, site in enumerate(ring) if site.shape[1] > 1]
    return np.diff([0, *starts[1:], len(ring)]).tolist()


def _merge(ring: Ring, lengths: Sequence[int], way_back: list[PullBack]) -> Ring:
    # A ring of one site closes on an empty run, which is an identity.
    identity = [np.eye(len(ring[0]))[:, None]] if 0 in lengths else []
    groups = [sites or identity for sites in _cut(ring, lengths)]
    joins = [*map(_joins, groups)]

    def backward(above: Ring) -> Ring:
        parts = map(_unjoin, groups, joins, above)
        return [each for part, length in zip(parts, lengths, strict=True) for each in part[:length]]

    way_back.append(backward)
    return [each[-1] for each in joins]


def _split(ring: Ring, way_back: list[PullBack]) -> Ring:
    """One site a wire, exactly. The next compression shrinks the new bonds."""
    sites, lasts = [], []
    for site in ring:
        while site.shape[1] > 4:
            sites.append(np.eye(4 * len(site)).reshape(len(site), 4, -1))
            site = site.reshape(4 * len(site), -1, site.shape[2])
        lasts.append(len(sites))
        sites.append(site)
    way_back.append(
        lambda above: [above[k].reshape(-1, *s.shape) for k, s in zip(lasts, ring, strict=True)]
    )
    return sites


def _cut(ring: Ring, lengths: Sequence[int]) -> list[Ring]:
    ends = np.cumsum(lengths).tolist()
    return [ring[end - length : end] for end, length in zip(ends, lengths, strict=True)]


def _joins(sites: Ring) -> Ring:
    """The product of the first site, of the first two, and so on."""
    joins = [sites[0]]
    for site in sites[1:]:
        product = joins[-1].reshape(-1, len(site)) @ site.reshape(len(site), -1)
        joins.append(product.reshape(len(sites[0]), -1, site.shape[2]))
    return joins


def _unjoin(sites: Ring, joins: Ring, environment: np.ndarray) -> Ring:
    """The environment of each site, from that of their product."""
    n, found = len(environment), []
    for before, site in zip(joins[-2::-1], sites[:0:-1], strict=True):
        columns = site.reshape(len(site), -1)
        environment = environment.reshape(n, -1, columns.shape[1])
        found.append((before.reshape(-1, len(site)).T @ environment).reshape(n, *site.shape))
        environment = environment @ columns.T
    return [environment.reshape(n, *sites[0].shape), *found[::-1]]
