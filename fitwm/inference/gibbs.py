"""The population's Gibbs sampler, over people's smoothed pools. No likelihood is evaluated.

People's parameters are x = T u, with u ~ Normal(B'z, Sigma). Sigma has Huang and Wand's (2013)
prior: half-t standard deviations and, within a group, correlations that favour no sign. Each sweep
draws the people, then B and Sigma given them, and then B and the standard deviations again with the
people carried along (Yu & Meng, 2011). Without that last step, the chain would crawl wherever
people are measured less well than they differ.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitwm.compiled import bare_step, kernel, step
from fitwm.kernel_math import exp32, f32
from fitwm.models.contract import Floats

Indices = NDArray[np.int64]
Singles = NDArray[np.float32]

FREEDOM = 4.0  # of the half-t
SHARED = -1  # the group of a parameter that has one value for everyone
SHARED_SD = 1e-3  # of its scale; a stand-in for 0


class Sites(NamedTuple):
    """Person i has the blocks from first[i] up to first[i + 1].

    With d = x[columns] - centre, a block's likelihood is the sum over its kernels j of
    exp(offset + constants[j] + slopes[:, j]'d - d'Ad / 2), where A is its `curvature`.
    """

    first: Indices
    size: Indices
    columns: Indices
    centre: Floats
    curvature: Floats
    slopes: Singles
    constants: Singles
    offset: Floats


class Regression(NamedTuple):
    """z is `design`, plus `per_score` times one of the person's `scores`, if there are any."""

    design: Floats
    per_score: Floats
    scores: Floats
    basis: Floats  # T
    inverse_basis: Floats
    prior_mean: Floats
    prior_sd: Floats
    scale: Floats
    group: Indices


class Work(NamedTuple):
    factor: Floats
    pull: Floats
    solved: Singles
    weights: Singles


@step
def new_work(sites: Sites, size: int) -> Work:
    n_kernels = sites.constants.shape[1]
    return Work(
        np.zeros((size, size)),
        np.zeros(size),
        np.empty((size, n_kernels), f32),
        np.empty(n_kernels, f32),
    )


@bare_step
def factorise(matrix: Floats, size: int) -> float:
    """Replace the lower half by its Cholesky factor L, and return log |L|."""
    log_determinant, product = 0.0, 1.0
    for j in range(size):
        for i in range(j, size):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(max(rest, 1e-12)) if i == j else rest / matrix[j, j]
        product *= matrix[j, j]
        if not 1e-100 < product < 1e100:
            log_determinant, product = log_determinant + np.log(product), 1.0
    return log_determinant + np.log(product)


@bare_step
def solve_lower(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] /= factor[i, i]


@bare_step
def solve_upper(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] /= factor[i, i]


@kernel
def _draw_normal(precision: Floats, pull: Floats, rng: np.random.Generator) -> None:
    """Replace `pull` by a draw from the normal with this precision, and precision x mean."""
    size = len(pull)
    factorise(precision, size)
    solve_lower(precision, pull, size)
    for i in range(size):
        pull[i] += rng.standard_normal()
    solve_upper(precision, pull, size)


@bare_step
def choose_kernel(sites: Sites, block: int, work: Work, u: float) -> tuple[int, float]:
    """Draw a kernel with x integrated out, and return the log of that integral too.

    The work's `factor` and `pull` come in as the prior's precision, and that times its mean. They
    leave as L and L^-1 (precision x mean) of the posterior, given the kernel.
    """
    size, factor, solved, weights = sites.size[block], work.factor, work.solved, work.weights
    for i in range(size):
        for k in range(i + 1):
            factor[i, k] += sites.curvature[block, i, k]
    log_integral = sites.offset[block] - factorise(factor, size)
    solve_lower(factor, work.pull, size)
    constants = sites.constants[block]
    for j in range(len(weights)):
        weights[j] = constants[j]
    for i in range(size):
        row, slopes = solved[i], sites.slopes[block, i]
        for j in range(len(weights)):
            row[j] = slopes[j]
        for k in range(i):
            earlier, entry = solved[k], f32(factor[i, k])
            for j in range(len(weights)):
                row[j] -= entry * earlier[j]
        inverse, pull = f32(1 / factor[i, i]), f32(work.pull[i])
        for j in range(len(weights)):
            row[j] *= inverse
            weights[j] += row[j] * (f32(0.5) * row[j] + pull)
        log_integral += work.pull[i] ** 2 / 2
    top = _largest(weights)
    total = f32(0)
    for j in range(len(weights)):
        weights[j] = exp32(max(weights[j] - top, f32(-40)))
        total += weights[j]
    chosen = _pick(weights, u * total)
    for i in range(size):
        work.pull[i] += solved[i, chosen]
    return chosen, log_integral + top + np.log(total)


@bare_step
def _largest(values: Singles) -> np.float32:
    """To the nearest whole number, since that search vectorises."""
    top = np.int32(-(2**30))
    for j in range(len(values)):
        top = max(top, np.int32(max(values[j], f32(-1e9))))
    return f32(top)


@bare_step
def _pick(weights: Singles, point: Any) -> int:
    """Sixteen at a time, and then one by one."""
    start = 0
    while start < len(weights) - 16:
        total = f32(0)
        for j in range(16):
            total += weights[np.uint64(start + j)]
        if total > point:
            break
        start, point = start + 16, point - total
    for j in range(start, len(weights) - 1):
        point -= weights[j]
        if point < 0:
            return j
    return len(weights) - 1


@kernel
def _draw_people(
    sites: Sites,
    means: Floats,
    precision: Floats,
    x: Floats,
    pulls: Floats,
    work: Work,
    rng: np.random.Generator,
) -> None:
    """Each block given the others. `pulls` gets the slope at x = 0 of the chosen kernels."""
    n_columns = x.shape[1]
    for person in range(len(x)):
        is_coupled = False
        for block in range(sites.first[person], sites.first[person + 1]):
            size, columns, centre = sites.size[block], sites.columns[block], sites.centre[block]
            for i in range(size):
                x[person, columns[i]] = centre[i]
            for i in range(size):
                pull, n_linked = 0.0, 0
                for k in range(n_columns):
                    pull += precision[columns[i], k] * (means[person, k] - x[person, k])
                    n_linked += precision[columns[i], k] != 0
                for k in range(size):
                    work.factor[i, k] = precision[columns[i], columns[k]]
                    n_linked -= work.factor[i, k] != 0
                work.pull[i], is_coupled = pull, is_coupled or n_linked > 0
            chosen, _ = choose_kernel(sites, block, work, rng.random())
            for i in range(size):
                work.pull[i] += rng.standard_normal()
            solve_upper(work.factor, work.pull, size)
            for i in range(size):
                x[person, columns[i]] += work.pull[i]
                pulls[person, columns[i]] = sites.slopes[block, i, chosen]
                for k in range(size):
                    pulls[person, columns[i]] += sites.curvature[block, i, k] * centre[k]
        if is_coupled:  # blocks that correlate closely can only move together
            for i in range(n_columns):
                work.pull[i] = pulls[person, i]
                for k in range(n_columns):
                    work.factor[i, k] = precision[i, k]
                    work.pull[i] += precision[i, k] * means[person, k]
            _add_curvature(sites, person, work.factor)
            _draw_normal(work.factor, work.pull, rng)
            for i in range(n_columns):
                x[person, i] = work.pull[i]


@bare_step
def _add_curvature(sites: Sites, person: int, matrix: Floats) -> None:
    for block in range(sites.first[person], sites.first[person + 1]):
        columns = sites.columns[block]
        for i in range(sites.size[block]):
            for k in range(sites.size[block]):
                matrix[columns[i], columns[k]] += sites.curvature[block, i, k]


@kernel
def product(a: Floats, b: Floats) -> Floats:
    """a b. Most entries of a are 0 where parameters are independent."""
    out = np.zeros((len(a), b.shape[1]))
    for i in range(len(a)):
        for k in range(len(b)):
            if a[i, k] != 0:
                for j in range(b.shape[1]):
                    out[i, j] += a[i, k] * b[k, j]
    return out


@kernel
def transposed(a: Floats) -> Floats:
    out = np.empty((a.shape[1], len(a)))
    for i in range(len(a)):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]
    return out


@kernel
def _draw_coefficients(
    features: Floats,
    curvatures: Floats,
    pulls: Floats,
    prior_mean: Floats,
    prior_sd: Floats,
    rng: np.random.Generator,
) -> Floats:
    """u[i, k] sums features[i, a, k] x coefficient[a, k] over a, and has a normal likelihood.

    `curvatures` has one matrix for each person, or one for all.
    """
    n_rows, size = prior_mean.shape
    precision, pull = np.zeros((n_rows * size, n_rows * size)), np.empty(n_rows * size)
    for a in range(n_rows):
        for k in range(size):
            precision[a * size + k, a * size + k] = 1 / prior_sd[a, k] ** 2
            pull[a * size + k] = prior_mean[a, k] / prior_sd[a, k] ** 2
    for person in range(len(features)):
        own, curvature = features[person], curvatures[person % len(curvatures)]
        for a in range(n_rows):
            for k in range(size):
                pull[a * size + k] += own[a, k] * pulls[person, k]
                for b in range(a + 1):
                    row, feature = precision[a * size + k, b * size :], own[a, k]
                    for j in range(size):
                        row[j] += feature * curvature[k, j] * own[b, j]
    _draw_normal(precision, pull, rng)
    return pull.reshape(n_rows, size)


@kernel
def _draw_precision(
    residuals: Floats, precision: Floats, model: Regression, rates: Floats, rng: np.random.Generator
) -> Floats:
    """Huang and Wand's auxiliary `rates`, and then a Wishart draw by Bartlett's decomposition."""
    size, group = len(precision), model.group
    scatter, root = product(transposed(residuals), residuals), np.zeros((size, size))
    for k in range(size):
        members = earlier = 0
        for j in range(size):
            together = j == k or (group[j] == group[k] and group[k] != SHARED)
            members, earlier = members + together, earlier + (together and j < k)
            scatter[k, j] *= together
            root[j, k] = rng.standard_normal() if together and j < k else 0.0
        rate = FREEDOM * precision[k, k] + 1 / model.scale[k] ** 2
        rates[k] = rng.standard_gamma((FREEDOM + members) / 2) / rate
        scatter[k, k] += 2 * FREEDOM * rates[k]
        root[k, k] = np.sqrt(
            2 * rng.standard_gamma((FREEDOM + members - 1 + len(residuals) - earlier) / 2)
        )
        if group[k] == SHARED:
            scatter[k, k], root[k, k] = (SHARED_SD * model.scale[k]) ** 2, 1.0
    factorise(scatter, size)
    for k in range(size):
        solve_upper(scatter, root[k], size)
    return product(transposed(root), root)


@kernel
def _draw_scores(
    model: Regression,
    z: Floats,
    held: Floats,
    u: Floats,
    coefficients: Floats,
    precision: Floats,
    rng: np.random.Generator,
) -> None:
    """Offer each person another of their plausible scores."""
    means, directions = product(z, coefficients), product(model.per_score, coefficients)
    weighted = product(directions, precision)
    for person in range(len(z)):
        change = model.scores[person, int(rng.random() * model.scores.shape[1])] - held[person]
        gain = 0.0
        for k in range(u.shape[1]):
            gap = u[person, k] - means[person, k] - change * directions[person, k] / 2
            gain += change * weighted[person, k] * gap
        if np.log(rng.random()) < gain:
            held[person] += change
            for a in range(z.shape[1]):
                z[person, a] += change * model.per_score[person, a]


@kernel
def run_chain(
    sites: Sites,
    model: Regression,
    curvatures: Floats,
    start: Floats,
    n_warm: int,
    thin: int,
    kept_coefficients: Floats,
    kept_precisions: Floats,
    kept_people: Singles,
    rng: np.random.Generator,
) -> None:
    """`curvatures` are each person's, in u. People are kept at every `thin`th kept sweep."""
    (n_people, size), n_rows = start.shape, model.design.shape[1]
    x, z, held = start.copy(), model.design.copy(), np.zeros(n_people)
    to_x, to_u = transposed(model.basis), transposed(model.inverse_basis)
    u, work, pulls = product(x, to_u), new_work(sites, size), np.zeros((n_people, size))
    precision, rates = np.zeros((size, size)), np.zeros(size)
    features = np.empty((n_people, n_rows + 1, size))
    prior_mean, prior_sd = np.zeros((n_rows + 1, size)), np.ones((n_rows + 1, size))
    for k in range(size):
        precision[k, k] = np.exp(rng.standard_normal()) / model.scale[k] ** 2
        for a in range(n_rows):
            prior_mean[a, k], prior_sd[a, k] = model.prior_mean[a, k], model.prior_sd[a, k]

    for sweep in range(-n_warm, len(kept_coefficients)):
        for person in range(n_people):
            for a in range(n_rows):
                features[person, a] = z[person, a]
        coefficients = _draw_coefficients(
            features,
            precision.reshape(1, size, size),
            product(u, precision),
            model.prior_mean,
            model.prior_sd,
            rng,
        )
        means = product(z, coefficients)
        for person in range(n_people):
            for k in range(size):
                u[person, k] -= means[person, k]
        precision = _draw_precision(u, precision, model, rates, rng)

        if sweep > -n_warm:  # again, with each person's distance from the mean held, in SDs
            for k in range(size):
                is_shared = model.group[k] == SHARED
                prior_mean[n_rows, k] = is_shared
                prior_sd[n_rows, k] = 1e-6 if is_shared else model.scale[k] / np.sqrt(2 * rates[k])
                for person in range(n_people):
                    features[person, n_rows, k] = u[person, k]
            both = _draw_coefficients(
                features, curvatures, product(pulls, model.basis), prior_mean, prior_sd, rng
            )
            coefficients = both[:n_rows].copy()
            means = product(z, coefficients)
            for k in range(size):
                for j in range(size):
                    precision[k, j] /= both[n_rows, k] * both[n_rows, j]
                for person in range(n_people):
                    u[person, k] *= both[n_rows, k]
        for person in range(n_people):
            for k in range(size):
                u[person, k] += means[person, k]
        if model.scores.shape[1]:
            _draw_scores(model, z, held, u, coefficients, precision, rng)
            means = product(z, coefficients)

        x = product(u, to_x)
        in_x = product(to_u, product(precision, model.inverse_basis))
        _draw_people(sites, product(means, to_x), in_x, x, pulls, work, rng)
        u = product(x, to_u)
        for k in range(size if sweep >= 0 else 0):
            for a in range(n_rows):
                kept_coefficients[sweep, a, k] = coefficients[a, k]
            for j in range(size):
                kept_precisions[sweep, k, j] = precision[k, j]
            for person in range(n_people if sweep % thin == 0 else 0):
                kept_people[sweep // thin, person, k] = x[person, k]
