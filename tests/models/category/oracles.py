"""Exact answers for the tree model, worked out without the package's code."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import betaln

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


def tree_history(stimuli, labels, leaf_prior=1.0):
    """For each trial: every tree's P(label 1) before it, and the posterior after it."""
    posterior, counts = np.array(list(binary_trees().values())), [{} for _ in binary_trees()]
    for stimulus, label in zip(np.asarray(stimuli).tolist(), labels, strict=True):
        leaves = [
            seen.setdefault(_leaf(tree, stimulus), [leaf_prior, leaf_prior])
            for tree, seen in zip(binary_trees(), counts, strict=True)
        ]
        beliefs = np.array([leaf[1] / sum(leaf) for leaf in leaves])
        for leaf in leaves:
            leaf[label] += 1
        posterior = posterior * (beliefs if label else 1 - beliefs)
        posterior /= posterior.sum()
        yield beliefs, posterior


def single_particle_log_p(stimuli, labels, responses, leaf_prior, determinism, lapse):
    """One particle is a hidden Markov model over the 244 trees: the forward algorithm."""
    forward, proposal, log_p = np.array(list(binary_trees().values())), _proposal_matrix(), []
    history = tree_history(stimuli, labels, leaf_prior)
    lapses = np.broadcast_to(lapse, len(responses))
    for (beliefs, posterior), response, lapse in zip(history, responses, lapses, strict=True):
        p = (beliefs if response else 1 - beliefs) ** determinism
        q = (1 - beliefs if response else beliefs) ** determinism
        forward = forward * (lapse / 2 + (1 - lapse) * p / (p + q))
        log_p.append(np.log(forward.sum()))
        flow = posterior[:, None] * proposal
        moves = np.minimum(flow, flow.T) / posterior[:, None]
        forward = forward / forward.sum() @ (moves + np.diag(1 - moves.sum(axis=1)))
    return np.array(log_p)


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
