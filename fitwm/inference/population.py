"""The population that people come from: its prior, and draws from its posterior."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.space import parameter_of
from fitwm.design.specification import STRUCTURES
from fitwm.inference.chains import effective_draws
from fitwm.inference.gaussian import Gaussian, moments
from fitwm.inference.gibbs import SHARED, Regression, Sites, run_chain
from fitwm.inference.smoothing import N_KERNELS, Smoothed
from fitwm.models.contract import Floats
from fitwm.models.parameters import Axis

Person = Sequence[Smoothed]  # one for each block

FEWEST_PEOPLE = 5
PEOPLE_PER_CORRELATED = 10  # for each parameter
# In units of the SD of the parameter's own prior:
SPREAD_SCALE = 1 / 2  # the scale of the half-t prior on the SD between people
SLOPE_SD = 1 / 3  # the prior SD of a slope per SD of a predictor

N_CHAINS, N_WARM = 4, 150
KEPT_PEOPLE = 250  # draws of each person, a chain
ENOUGH_DRAWS, MOST_SWEEPS = 1000, 12_000


class Layout(NamedTuple):
    """The columns of the population. Those in one group may correlate."""

    columns: list[str]
    axes: list[Axis]
    group: np.ndarray
    structure: str


def lay_out(
    columns: Sequence[str],
    axes: Mapping[str, Axis],
    shared: Sequence[str],
    stratum: np.ndarray,
    n_people: int,
    structure: str | None,
) -> Layout:
    """By default, a stratum's parameters correlate if there are enough people to say how."""
    is_shared = np.array([parameter_of(column) in shared for column in columns], bool)
    if structure not in STRUCTURES:
        most = np.bincount(stratum, ~is_shared).max()
        structure = STRUCTURES[int(most < 2 or n_people < PEOPLE_PER_CORRELATED * most)]
    group = np.arange(len(columns)) if structure == "independent" else stratum
    own = [axes[parameter_of(column)] for column in columns]
    return Layout(list(columns), own, np.where(is_shared, SHARED, group), str(structure))


def regression_on(layout: Layout, n_people: int, predictors: Floats | None = None) -> Regression:
    """An intercept, and predictors that the caller has centred and scaled."""
    design = np.column_stack([np.ones(n_people), *([] if predictors is None else [predictors])])
    mean, sd = (np.array([getattr(axis, name) for axis in layout.axes]) for name in ("mean", "sd"))
    n_slopes, identity = design.shape[1] - 1, np.eye(len(mean))
    slope_sd = np.where(layout.group == SHARED, 1e-6, SLOPE_SD * sd)
    return Regression(
        design,
        np.zeros_like(design),
        np.empty((n_people, 0)),
        identity,
        identity,
        np.vstack([mean, np.zeros((n_slopes, len(mean)))]),
        np.vstack([sd, np.tile(slope_sd, (n_slopes, 1))]),
        SPREAD_SCALE * sd,
        layout.group,
    )


class Cohort(NamedTuple):
    """People's pools as the sampler takes them. `start` has their means."""

    sites: Sites
    curvatures: Floats
    start: Floats

    def subset(self, people: Any) -> "Cohort":
        first = self.sites.first
        blocks = np.concatenate([np.arange(first[person], first[person + 1]) for person in people])
        sites = Sites(
            np.r_[0, np.diff(first)[people].cumsum()], *(a[blocks] for a in self.sites[1:])
        )
        return Cohort(sites, self.curvatures[people], self.start[people])


def gather(people: Sequence[Person], places: list[list[list[int]]], layout: Layout) -> Cohort:
    """`places` are each block's columns. One that someone lacks gets a flat likelihood."""
    size = len(layout.columns)
    lacking = [sorted(set(range(size)).difference(*own)) for own in places]
    counts = [len(own) + len(absent) for own, absent in zip(places, lacking, strict=True)]
    n, widest = sum(counts), max((len(block) for own in places for block in own), default=1)
    sites = Sites(
        np.r_[0, np.cumsum(counts)],
        np.ones(n, np.int64),
        np.zeros((n, widest), np.int64),
        np.zeros((n, widest)),
        np.zeros((n, widest, widest)),
        np.zeros((n, widest, N_KERNELS), np.float32),
        np.zeros((n, N_KERNELS), np.float32),
        np.full(n, -np.log(N_KERNELS)),
    )
    start = np.tile([axis.mean for axis in layout.axes], (len(people), 1))
    curvatures = np.zeros((len(people), size, size))
    for number, (person, own, absent) in enumerate(zip(people, places, lacking, strict=True)):
        first = sites.first[number]
        sites.columns[first + len(own) : sites.first[number + 1], 0] = absent
        for at, (block, columns) in enumerate(zip(person, own, strict=True), first):
            k, centre = len(columns), block.centres.mean(axis=0)
            centres, shift = block.centres - centre, block.reference.mean - centre
            pair = np.array([block.kernel, block.reference.covariance])
            (kernel, reference), (_, volumes) = np.linalg.inv(pair), np.linalg.slogdet(pair)
            sites.size[at], sites.columns[at, :k], sites.centre[at, :k] = k, columns, centre
            sites.curvature[at, :k, :k] = kernel - reference
            sites.slopes[at, :k] = (centres @ kernel - reference @ shift).T
            sites.constants[at] = -(centres @ kernel * centres).sum(axis=1) / 2
            sites.offset[at] += (
                block.log_evidence + (shift @ reference @ shift + volumes[1] - volumes[0]) / 2
            )
            start[number, columns] = centre
            curvatures[number][np.ix_(columns, columns)] = kernel - reference
    return Cohort(sites, curvatures, start)


class Draws(NamedTuple):
    """Each is chain x draw x ... `people` is thinned, and is in x; the others are in u."""

    coefficients: Floats
    covariance: np.ndarray
    people: np.ndarray

    @property
    def sds(self) -> Floats:
        return np.sqrt(np.diagonal(self.covariance, axis1=-2, axis2=-1))


def merged(chains: Floats) -> Floats:
    return chains.reshape(-1, *chains.shape[2:])


def sample(
    cohort: Cohort,
    model: Regression,
    seed: Sequence[int],
    n_sweeps: int = 1000,
    n_chains: int = N_CHAINS,
    enough: float = ENOUGH_DRAWS,
) -> Draws:
    """Chains that leave too few effective draws of some coefficient or SD are run again, longer."""
    curvatures = np.ascontiguousarray(model.basis.T @ cohort.curvatures @ model.basis)
    (n_people, size), thin = cohort.start.shape, max(n_sweeps // KEPT_PEOPLE, 1)
    coefficients = np.empty((n_chains, n_sweeps, *model.prior_mean.shape))
    precisions = np.empty((n_chains, n_sweeps, size, size))
    people = np.empty((n_chains, -(-n_sweeps // thin), n_people, size), np.float32)
    for chain, kept in enumerate(zip(coefficients, precisions, people, strict=True)):
        rng = np.random.default_rng([*seed, chain])
        run_chain(
            cohort.sites,
            model,
            curvatures,
            cohort.start,
            max(N_WARM, n_sweeps // 10),
            thin,
            *kept,
            rng,
        )
    draws = Draws(coefficients, np.linalg.inv(precisions), people)
    if enough:
        watched = np.concatenate(
            [coefficients.reshape(n_chains, n_sweeps, -1), draws.sds[..., model.group != SHARED]],
            axis=2,
        )
        least = effective_draws(watched).min()
        wanted = min(1.3 * n_sweeps * enough / least, MOST_SWEEPS * 100 / max(n_people, 100))
        longer = KEPT_PEOPLE * int(np.ceil(wanted / KEPT_PEOPLE))
        if least < enough and longer > n_sweeps:
            return sample(cohort, model, seed, longer, n_chains, enough=0)
    return draws


def predictive(means: Floats, covariances: Floats, weights: Floats | None = None) -> Gaussian:
    """The normal nearest to where one more person would lie, over draws of the population."""
    weights = np.full(len(means), 1 / len(means)) if weights is None else weights
    mean, spread = moments(means, weights)
    return Gaussian(mean, np.tensordot(weights, covariances, 1) + spread)
