"""The rational model of categorization (Anderson, 1991), learned with L particles.

Stimuli come from clusters under a Dirichlet process, and the label is one more feature. Each
particle is one way of clustering the trials so far (Sanborn, Griffiths & Navarro, 2010). It is
resampled by how well it predicts the new stimulus and its label, and then puts them in a cluster.
So L is a capacity, as in the filter over trees, and the two ask whether a link with L needs trees.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from fitwm.compiled import bare_step, kernel
from fitwm.kernel_math import STRIDE, f32, high_uniform, i64, log32, random_bits, u64
from fitwm.models.category import resampling
from fitwm.models.category.learners import LIKELIHOOD, HiddenLearner, Learners, weigh
from fitwm.models.category.particles.model import N_PARTICLES
from fitwm.models.category.response import DETERMINISM, LAPSE, REPETITION
from fitwm.models.category.sequence import ABSENT, CONTINUOUS, Indices, Problem
from fitwm.models.lanes import (
    LOG2_E,
    N_LANES,
    LaneArray,
    as_lanes,
    empty_lanes,
    exp2,
    in_lanes,
    log2,
    sum_lanes,
)
from fitwm.models.parameters import Parameter, Values

N_GROUPS = 3  # of 16 clusters, one in each lane; a particle that has filled them opens no more
MIDDLE, PRIOR_VARIANCE = 0.5, 0.25**2  # of a continuous feature, as Anderson set them
# A cluster's rows: these, then one for each label, then each feature's.
SIZE, LOG_WEIGHT, FIRST_LABEL = range(3)
# A continuous feature has three rows; any other has a count for each value.
MEAN, SCATTER, SHARPNESS = range(3)


class _Prior(NamedTuple):
    feature: float
    label: float
    first_row: Indices  # of each feature
    log_weights: np.ndarray  # by size: log2 of a cluster's weight x its features' constant terms


@bare_step
def _refresh(cluster: np.ndarray, problem: Problem, prior: _Prior) -> None:
    """Work out what predictions need, for a cluster whose counts have changed."""
    size, product, log_weight = cluster[SIZE], f32(1), prior.log_weights[int(cluster[SIZE])]
    for i, n_values in enumerate(problem.n_values):
        if n_values == CONTINUOUS:  # Student's t
            row, strength = prior.first_row[i], f32(prior.feature) + size
            cluster[row + SHARPNESS] = strength / ((strength + f32(1)) * cluster[row + SCATTER])
            product *= cluster[row + SHARPNESS]
            if not 1e-20 < product < 1e20:
                log_weight, product = log_weight + LOG2_E / 2 * log32(product), f32(1)
    cluster[LOG_WEIGHT] = log_weight + LOG2_E / 2 * log32(product)


@bare_step
def _assign(cluster: np.ndarray, problem: Problem, trial: int, prior: _Prior) -> None:
    strength = prior.feature + cluster[SIZE]
    for i, value in enumerate(problem.stimuli[problem.stimulus[trial]]):
        row = prior.first_row[i]
        if problem.n_values[i] == CONTINUOUS:
            gap = value - cluster[row + MEAN]
            cluster[row + MEAN] += gap / (strength + 1)
            cluster[row + SCATTER] += gap * gap * strength / (strength + 1)
        else:
            cluster[row + int(value)] += 1
    cluster[SIZE] += 1
    cluster[FIRST_LABEL + problem.label[trial]] += 1
    _refresh(cluster, problem, prior)


@bare_step
def _log_fit(clusters: LaneArray, problem: Problem, trial: int, prior: _Prior) -> LaneArray:
    """log2 of each cluster's weight times its probability of the stimulus."""
    log_fit, counts, distances = clusters[LOG_WEIGHT], in_lanes(1.0), in_lanes(1.0)
    stimulus = problem.stimuli[problem.stimulus[trial]]
    for i in range(len(stimulus)):
        row = prior.first_row[i]
        if problem.n_values[i] == CONTINUOUS:
            gap = stimulus[i] - clusters[row + MEAN]
            distances *= 1.0 + gap * gap * clusters[row + SHARPNESS]
        else:
            counts *= clusters[row + int(stimulus[i])] + prior.feature
        if i % 6 == 5 or i == len(stimulus) - 1:  # before the products leave single precision
            log_fit += log2(counts) - 0.5 * (clusters[SIZE] + (prior.feature + 1)) * log2(distances)
            counts = distances = in_lanes(1.0)
    return log_fit


@kernel
def _learn(
    problem: Problem,
    prior: _Prior,
    learners: Learners,
    states: np.ndarray,
    fits: np.ndarray,
    key: np.uint64,
) -> None:
    """`states` is (now, spare) x particle x group x row, and `fits` is particle x group."""
    n_learners, n_labels = len(learners.weight), problem.n_labels
    particles = resampling.new_particles(states.shape[1] // n_learners, n_learners)
    clusters, fit, slots = as_lanes(states), as_lanes(fits), particles.every_tree
    opened, now = np.zeros((2, len(slots)), np.int64), i64(0)
    for slot in range(len(slots)):
        _refresh(states[0, slot, 0, :, 0], problem, prior)
    for trial, label in enumerate(problem.label):
        key = random_bits(key + STRIDE)
        learners.support[:] = 1e-30
        for slot in range(len(slots)):
            learner, weight = slot % n_learners, in_lanes(1e-30)
            for group in range(min(opened[now, slot] // N_LANES + 1, N_GROUPS)):
                own = clusters[now, slot, group]
                joint = exp2(min(_log_fit(own, problem, trial, prior), 90.0)) * (
                    own[LOG_WEIGHT] > -1e29
                )
                joint /= own[SIZE] + n_labels * prior.label
                for k in range(n_labels):
                    learners.support[k, learner] += sum_lanes(
                        joint * (own[FIRST_LABEL + k] + prior.label)
                    )
                fit[slot, group] = joint * (own[FIRST_LABEL + max(label, 0)] + prior.label)
                weight += fit[slot, group]
            slots[slot], particles.every_weight[slot] = slot, sum_lanes(weight)
        resampled = weigh(learners, problem, trial, key)
        if resampled:
            resampling.inherit(particles, learners.ancestors[trial % len(learners.ancestors)])
        mixes = label != ABSENT and len(particles.trees) > 1
        if mixes:
            resampling.rescale(particles.weights, learners.chance)
            resampling.resample(particles, resampling.MULTINOMIAL, random_bits(key - STRIDE))
        before, now = now, now ^ i64(resampled or mixes)
        for slot, source in enumerate(slots):
            n_open = opened[now, slot] = opened[before, source]
            for group in range(min(n_open // N_LANES + 1, N_GROUPS) * (now != before)):
                for row in range(clusters.shape[3]):
                    clusters[now, slot, group, row] = clusters[before, source, group, row]
            if label != ABSENT:
                u = high_uniform(random_bits(key + u64(slot + 1) * STRIDE))
                chosen = _pick(fits[source].reshape(-1), min(n_open + 1, N_GROUPS * N_LANES), u)
                cluster = states[now, slot, chosen // N_LANES, :, chosen % N_LANES]
                opened[now, slot] += chosen == n_open
                if chosen == n_open and chosen + 1 < N_GROUPS * N_LANES:
                    _open(states[now, slot], chosen + 1, cluster)
                _assign(cluster, problem, trial, prior)


@bare_step
def _open(groups: np.ndarray, index: int, empty: np.ndarray) -> None:
    """Put an empty cluster at this index. The lanes after it have no weight."""
    group, lane = divmod(index, N_LANES)
    for row in range(len(empty)):
        for later in range(lane, N_LANES if lane == 0 else lane + 1):
            groups[group, row, later] = -1e30 if row == LOG_WEIGHT and later > lane else empty[row]


@bare_step
def _pick(weights: np.ndarray, n: int, u: np.float32) -> int:
    total = f32(0)
    for k in range(n):
        total += weights[k]
    chosen, left = 0, u * total
    for k in range(n - 1):
        left -= weights[k]
        chosen += left > 0
    return chosen


class RationalModel(HiddenLearner):
    name = "rmc"
    title = "Rational model"
    by_default = False
    summary = "Clusters under a Dirichlet process, learned with L particles"
    citation = (
        "Sanborn, A. N., Griffiths, T. L., & Navarro, D. J. (2010). Rational approximations to "
        "rational models. Psychological Review, 117, 1144-1167.\n"
        "Anderson, J. R. (1991). The adaptive nature of human categorization. Psychological "
        "Review, 98, 409-429."
    )
    departures = (
        "Continuous features had the priors of Anderson (1991), with their weight fitted. A "
        "particle held at most 48 clusters, and nothing was learned without feedback. We added a "
        "response rule with a lapse, and a tendency to repeat the last response to a stimulus."
    )
    parameters = (
        N_PARTICLES,
        Parameter(
            "coupling", "prior probability that two stimuli share a cluster", 0.3, (0.001, 0.999),
            usual=(0.1, 0.6), prior=(0.3, 1.5),
        ),
        Parameter(
            "feature_prior", "weight of a cluster's prior on each feature", 0.5, (0.01, 20.0),
            usual=(0.1, 1.0), log=True, prior=(0.5, 1.5),
        ),
        Parameter(
            "label_prior", "the same for the label", 0.1, (0.001, 20.0),
            usual=(0.03, 0.5), log=True, prior=(0.1, 1.5),
        ),
        DETERMINISM,
        LAPSE,
        REPETITION,
        LIKELIHOOD,
    )  # fmt: skip

    def plan(self, problem: Problem) -> Indices:
        widths = np.where(problem.n_values == CONTINUOUS, 3, problem.n_values)
        return FIRST_LABEL + problem.n_labels + np.r_[0, widths.cumsum()]

    def learn(
        self, problem: Problem, plan: Indices, values: Values, learners: Learners, key: np.uint64
    ) -> None:
        n_slots, beta = (
            int(values["n_particles"]) * len(learners.weight),
            float(values["feature_prior"]),
        )
        is_continuous, size = problem.n_values == CONTINUOUS, np.arange(len(problem.label) + 1.0)
        concentration = (1 - values["coupling"]) / values["coupling"]
        log_weights = np.log(np.where(size, size, concentration))
        log_weights += is_continuous.sum() * (
            gammaln((beta + size + 1) / 2) - gammaln((beta + size) / 2) - np.log(np.pi) / 2
        )
        log_weights -= np.log(size[:, None] + beta * problem.n_values[~is_continuous]).sum(axis=1)
        prior = _Prior(beta, float(values["label_prior"]), plan, LOG2_E * log_weights)

        states = empty_lanes(2, n_slots, N_GROUPS, plan[-1])
        empty = np.zeros((plan[-1], N_LANES), f32)
        empty[LOG_WEIGHT] = -1e30
        empty[plan[:-1][is_continuous] + MEAN] = MIDDLE
        empty[plan[:-1][is_continuous] + SCATTER] = beta * PRIOR_VARIANCE
        states[0, :, 0] = empty
        _learn(problem, prior, learners, states, empty_lanes(n_slots, N_GROUPS), key)
