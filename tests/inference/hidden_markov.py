"""A cohort of learners with one particle, whose likelihood is a hidden Markov model's."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import logsumexp

import fitwm
from fitwm.design.specification import specify
from fitwm.tasks.reading.read import read_trials
from tests.inference.test_hard_cases import QUIET, log_prior, normal_shares
from tests.models.category import oracles


def beside_the_hidden_markov_model(n_people, seed=1):
    """Our fit at L = 1, and by a grid: people's means and SDs, and the log evidence."""
    params = {"leaf_prior": 1, "determinism": (1, 4), "lapse": (0, 0.15)}
    trials = read_trials(
        fitwm.simulate(
            "single_particle", task="shj", types=2, blocks=6, n=n_people, params=params, seed=seed
        )
    )
    results = fitwm.fit(
        trials,
        "single_particle",
        params={"leaf_prior": 1},
        population="independent",
        seed=seed,
        **QUIET,
    )
    axes = list(specify("single_particle", trials, params={"leaf_prior": 1})[0].axes.values())
    grids = [np.linspace(-0.8, 2.6, 20), np.linspace(-8, 0, 20)]
    values = np.meshgrid(
        *(axis.natural(x) for axis, x in zip(axes, grids, strict=True)), indexing="ij"
    )
    log_lik = np.array(
        [
            oracles.single_particle_log_p(
                own.filter(like="feature_").to_numpy(int),
                own["category"].astype(int),
                own["response"],
                *values,
            ).sum(axis=-1)
            for _, own in trials.table.groupby("participant")
        ]
    )
    fine = [np.linspace(x[0], x[-1], 58) for x in grids]
    for k in (0, 1):
        log_lik = CubicSpline(grids[k], log_lik, axis=k + 1)(fine[k])
    hyper = [
        (np.linspace(-0.5, 2.3, 29), np.arange(0.03, 1.3, 0.06)),
        (np.linspace(-8, -0.5, 31), np.arange(0.07, 3, 0.14)),
    ]
    first, second = (
        normal_shares(x, *own).reshape(-1, len(x)) for x, own in zip(fine, hyper, strict=True)
    )
    top = log_lik.max(axis=(1, 2))
    likelihood = np.exp(log_lik - top[:, None, None])
    each = first @ likelihood @ second.T + 1e-300
    joint = np.log(each).sum(axis=0) + np.add.outer(
        *(log_prior(a, *own).ravel() for a, own in zip(axes, hyper, strict=True))
    )
    people = likelihood * (first.T @ (np.exp(joint - logsumexp(joint)) / each) @ second)
    moments = [
        [people.sum(axis=2 - k) @ axes[k].clipped(fine[k]) ** power for k in (0, 1)]
        for power in (1, 2)
    ]
    means, squares = np.array(moments)
    found = [axis.place(results.parameters["estimate"][k::2]) for k, axis in enumerate(axes)]
    return (
        results,
        (np.array(found) - means) / np.sqrt(squares - means**2),
        logsumexp(joint) + top.sum(),
    )
