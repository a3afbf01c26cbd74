"""Exact answers for the tree model, worked out without the package's code."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import betaln, gammaln, softmax
from scipy.stats import multivariate_t

CORNERS = np.array(list(product((0, 1), repeat=3)))
RULES = {
    "first bit": CORNERS[:, 0],
    "xor": CORNERS[:, 0] ^ CORNERS[:, 1],
    "parity": CORNERS.sum(axis=1) % 2,
}


def p_split(depth):
    return 0.95 / (1 + depth)


def trial_table(stimuli, labels, responses=None):
    table = pd.DataFrame(np.asarray(stimuli, float)).add_prefix("feature_")
    responses = labels if responses is None else responses
    return table.assign(problem="1", category=np.float64(labels), response=np.float64(responses))


@cache
def binary_trees(features=(0, 1, 2)):
    """Each tree's prior probability. A tree is None or (feature, low, high)."""
    split = p_split(3 - len(features)) if features else 0
    priors = {None: 1 - split}
    for feature in features:
        below = binary_trees(tuple(f for f in features if f != feature)).items()
        for (low, p), (high, q) in product(below, below):
            priors[feature, low, high] = split / len(features) * p * q
    return priors


def _size(tree):
    return 0 if tree is None else 1 + _size(tree[1]) + _size(tree[2])


def _edits(tree, unused, n_internal):
    """(new tree, probability of proposing it), for every move at every node."""
    if tree is None:
        for feature in unused:
            yield (feature, None, None), 1 / 3 / (n_internal + 1) / len(unused)
        return
    feature, low, high = tree
    yield None, 1 / 3 / n_internal
    for new, pair in product(unused, [(low, high), (high, low)]):
        yield (new, *pair), 1 / 3 / n_internal / len(unused) / 2
    rest = [f for f in unused if f != feature]
    yield from (((feature, new, high), p) for new, p in _edits(low, rest, n_internal))
    yield from (((feature, low, new), p) for new, p in _edits(high, rest, n_internal))


@cache
def _proposal_matrix():
    number = {tree: index for index, tree in enumerate(binary_trees())}
    matrix = np.zeros((len(number), len(number)))
    for tree, index in number.items():
        for new, p in _edits(tree, [0, 1, 2], _size(tree)):
            if new in number:
                matrix[index, number[new]] += p
    return matrix


def _leaf(tree, stimulus):
    return (
        ()
        if tree is None
        else (tree[0], stimulus[tree[0]], *_leaf(tree[1 + stimulus[tree[0]]], stimulus))
    )


def log_dirichlet(counts, prior):
    """The log probability of labels with these counts, which lie along the last axis."""
    total = prior * counts.shape[-1]
    rising = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
    return rising + gammaln(total) - gammaln(total + counts.sum(axis=-1))


def tree_history(stimuli, labels, leaf_prior=1.0, forgetting=0.0, n_labels=2):
    """For each trial: every tree's probability of each label before it, and the posterior after."""
    prior = np.array(list(binary_trees().values()))
    counts, trees = np.zeros((len(prior), 8, n_labels)), np.arange(len(prior))
    leaves = [[_leaf(tree, corner) for corner in CORNERS.tolist()] for tree in binary_trees()]
    leaf_of = np.array([[own.index(leaf) for leaf in own] for own in leaves])
    for stimulus, label in zip(stimuli, labels, strict=True):
        leaf = leaf_of[:, np.dot(stimulus, [4, 2, 1])]
        beliefs = counts[trees, leaf] + leaf_prior
        if not np.isnan(label):
            counts *= 1 - forgetting
            counts[trees, leaf, int(label)] += 1
        posterior = softmax(np.log(prior) + log_dirichlet(counts, leaf_prior).sum(axis=1))
        yield beliefs / beliefs.sum(axis=1, keepdims=True), posterior


def exact_predictions(stimuli, labels, **options):
    posterior, found = np.array(list(binary_trees().values())), []
    for beliefs, after in tree_history(stimuli, labels, **options):
        found.append(posterior @ beliefs)
        posterior = after
    return np.array(found)


def single_particle_log_p(
    stimuli,
    labels,
    responses,
    determinism,
    lapse,
    repetition=0.0,
    n_moves=1.0,
    exceptions=0.0,
    **options,
):
    """One particle is a hidden Markov model over the 244 trees: the forward algorithm.

    `determinism` and `lapse` may be arrays of one shape, which the result then has in front.
    `n_moves` may have one value for each trial.
    """
    determinism, lapse = (np.asarray(value)[..., None, None] for value in (determinism, lapse))
    forward, proposal, log_p, last = (
        np.array(list(binary_trees().values())),
        _proposal_matrix(),
        [],
        {},
    )
    trials = zip(
        map(tuple, stimuli),
        tree_history(stimuli, labels, **options),
        responses,
        np.broadcast_to(n_moves, len(labels)),
        strict=True,
    )
    for stimulus, (beliefs, posterior), response, rate in trials:
        chosen = softmax(determinism * np.log(beliefs), axis=-1)
        # The last tree gives every stimulus a leaf to itself.
        chosen = chosen + exceptions * (chosen[..., -1:, :] - chosen)
        chance = (lapse / beliefs.shape[1] + (1 - lapse) * chosen)[..., int(response)]
        if stimulus in last:
            chance = chance + repetition * ((last[stimulus] == response) - chance)
        forward, last[stimulus] = forward * chance, response
        log_p.append(np.log(forward.sum(axis=-1)))
        flow = posterior[:, None] * proposal
        moves = np.minimum(flow, flow.T) / posterior[:, None]
        forward = forward / forward.sum(axis=-1, keepdims=True)
        for share in np.minimum(rate - np.arange(np.ceil(rate)), 1):
            forward = forward @ (share * moves + np.diag(1 - share * moves.sum(axis=1)))
    return np.stack(log_p, axis=-1)


def nominal_evidence(stimuli, labels, n_values, n_labels, left=None, depth=0):
    """p(labels), over every tree whose splits part one of a feature's values from the rest."""
    left = left or [frozenset(range(n)) for n in n_values]
    inside = [all(value in own for value, own in zip(x, left, strict=True)) for x in stimuli]
    leaf = np.exp(log_dirichlet(np.bincount(np.asarray(labels)[inside], minlength=n_labels), 1.0))

    def below(feature, values):
        narrowed = [*left[:feature], values, *left[feature + 1 :]]
        return nominal_evidence(stimuli, labels, n_values, n_labels, narrowed, depth + 1)

    splits = [
        np.mean([below(j, {value}) * below(j, own - {value}) for value in own])
        for j, own in enumerate(left)
        if len(own) > 1
    ]
    return leaf + p_split(depth) * (np.mean(splits) - leaf) if splits else leaf


GRID = 40


def continuous_evidence(stimuli, labels, root=(0.5, 0.5), leaf_factor=1.0):
    """p(labels) for one continuous and one binary feature, by quadrature over every cut.

    Positions must lie midway between grid points. `leaf_factor` multiplies each leaf's term, so
    its derivative gives the expected number of leaves. Returns the terms for a root that is a
    leaf, that cuts the position, and that splits the context.
    """
    stimuli, labels = np.asarray(stimuli), np.asarray(labels)
    edges = np.arange(GRID + 1)
    i, k, j = edges[:, None, None], edges[None, :, None], edges[None, None, :]
    trapezoid = ((i <= k) & (k <= j)) * np.where((k == i) | (k == j), 0.5, 1.0)
    trapezoid /= np.maximum(trapezoid.sum(axis=1, keepdims=True), 1e-9)

    def leaf(contexts):
        below = (stimuli[:, 0] * GRID < edges[:, None]) & np.isin(stimuli[:, 1], contexts)
        ones, zeros = below @ labels, below @ (1 - labels)
        counts = [np.maximum(n[None, :] - n[:, None], 0) + 1 for n in (ones, zeros)]
        return leaf_factor * np.exp(betaln(*counts))

    def cut(evidence):
        return np.einsum("ikj,ik,kj->ij", trapezoid, evidence, evidence)

    leaves = [leaf([0]), leaf([1]), leaf([0, 1])]
    zero, one, both = leaves
    for depth in range(14, -1, -1):
        p, (on_position, on_context) = p_split(depth), root if depth == 0 else (0.5, 0.5)
        terms = [(1 - p) * leaves[2], p * on_position * cut(both), p * on_context * zero * one]
        both = sum(terms)
        zero, one = ((1 - p) * leaves[c] + p * cut(z) for c, z in enumerate((zero, one)))
    return np.array([term[0, GRID] for term in terms])


def partition_evidence(stimuli, labels, n_labels, coupling, feature_prior, label_prior):
    """The rational model's p(stimuli, labels), summed over every way to cluster the trials.

    A feature is binary if it holds only 0 and 1, and else continuous.
    """
    stimuli, labels, concentration = (
        np.asarray(stimuli, float),
        np.asarray(labels),
        1 / coupling - 1,
    )
    is_binary = np.isin(stimuli, (0, 1)).all(axis=0)

    def cluster(members):
        log_p = log_dirichlet(np.bincount(labels[members], minlength=n_labels), label_prior)
        for values, binary in zip(stimuli[members].T, is_binary, strict=True):
            if binary:
                log_p += log_dirichlet(np.bincount(values.astype(int), minlength=2), feature_prior)
            else:
                shape = (np.eye(len(members)) + 1 / feature_prior) / 16
                log_p += multivariate_t.logpdf(
                    values, np.full(len(members), 0.5), shape, feature_prior
                )
        return concentration * np.exp(log_p + gammaln(len(members)))

    @cache
    def over(rest):
        if not rest:
            return 1.0
        sizes = range(len(rest))
        fellows = (chosen for size in sizes for chosen in combinations(rest[1:], size))
        return sum(
            cluster([rest[0], *chosen]) * over(tuple(k for k in rest[1:] if k not in chosen))
            for chosen in fellows
        )

    return over(tuple(range(len(labels))))
