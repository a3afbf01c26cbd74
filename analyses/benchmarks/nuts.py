"""Hierarchical fits beside NumPyro's NUTS, with the same priors.

NUTS is written as an experienced user would: non-centred, in single precision, on flat arrays of
items, and on counts for change detection. It has four chains of 500 warm-up steps, and samples for
as long as it takes to match our least effective sample size. Our time is that of the whole `fit`,
with its maxima, evidence and predictive checks. Neither side is charged for compiling.

It also writes what NUTS found to tests/fixtures/nuts.csv.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions
from numpyro.diagnostics import effective_sample_size
from numpyro.infer.util import initialize_model

import fitwm
from analyses.benchmarks.timing import QUIET, row, timed
from analyses.publish import ROOT
from fitwm.design.recorded import axes_of
from fitwm.stats.variants import split_variants
from fitwm.tasks.reading.read import read_trials
from tests.inference.formula_cohort import FORMULAS, formula_cohort

CASES = {
    "formulas": "mixture2",
    "zhang_luck2008": "mixture2",
    "rouder2008": "fixed_capacity",
    "oberauer_lin2017": "mixture3",
}
N_CHAINS, N_WARM, N_DRAWS = 4, 500, 600


def mixture(table: pd.DataFrame, columns: list[str]):
    def index(name):
        places = {
            size: columns.index(c) for size in range(1, 9) if (c := f"{name}[{size}]") in columns
        }
        return table["person"].to_numpy(), table["set_size"].map(places).fillna(0).to_numpy(int)

    kappa_at, guess_at, swap_at = map(index, ("kappa", "guess_rate", "swap_rate"))
    error, others = table["error"].to_numpy(), table["set_size"].to_numpy() - 1
    gaps = error[:, None] - table.filter(like="offset_").to_numpy()
    trial, slot = np.nonzero(~np.isnan(gaps))
    closeness = np.cos(gaps[trial, slot]) - 1

    def log_lik(values):
        kappa, peak = values[kappa_at], (1 / jax.scipy.special.i0e(values))[kappa_at]
        guess = values[guess_at]
        density = (1 - guess) * peak * jnp.exp(kappa * (np.cos(error) - 1)) + guess
        if any(column.startswith("swap") for column in columns):
            swap, near = values[swap_at] * (others > 0), jnp.exp(kappa[trial] * closeness)
            near = jax.ops.segment_sum(near, trial, len(error), indices_are_sorted=True)
            density += swap * (peak * near / np.maximum(others, 1) - density)
        return jnp.log(density).sum()

    return log_lik


def slots(table: pd.DataFrame, columns: list[str]):
    keys = ["person", "set_size", "p_change", "change"]
    cells = table.groupby(keys)["response"].agg(["sum", "count"]).reset_index()
    person, size, chance, change, yes, n = (cells[name].to_numpy() for name in cells)
    guess_at = np.array([columns.index(f"guess_change[{p:g}]") for p in chance])

    def log_lik(values):
        knows = values[person, 1] * jnp.minimum(1, values[person, 0] / size)
        p = knows * change + (1 - knows) * values[person, guess_at]
        return (yes * jnp.log(p) + (n - yes) * jnp.log1p(-p)).sum()

    return log_lik


def deviations(name: str, scales, terms, n_people: int):
    """People x coefficients round 0 under Huang and Wand's prior, and the covariance's root."""
    size, names = len(terms), np.unique(terms, return_inverse=True)
    if size == 1:
        half_t = distributions.FoldedDistribution(distributions.StudentT(4, 0, scales[terms]))
        root = numpyro.sample(f"{name} sd", half_t)[None]
    else:
        rates = numpyro.sample(f"{name} rates", distributions.Gamma(0.5, scales[names[0]] ** -2.0))
        squares = numpyro.sample(
            f"{name} squares", distributions.Chi2(3.0 + size - np.arange(size))
        )
        below = numpyro.sample(
            f"{name} below", distributions.Normal().expand([size * (size - 1) // 2])
        )
        bartlett = jnp.diag(squares**0.5).at[np.tril_indices(size, -1)].set(below)
        root = jnp.sqrt(8 * rates[names[1]])[:, None] * jnp.linalg.inv(bartlett).T
    return numpyro.sample(
        f"{name} z", distributions.Normal().expand([n_people, size])
    ) @ root.T, root


def by_cell(results):
    """It takes from fitwm only which contrasts give which cells, and which may correlate."""
    [variant], columns = split_variants([results]), list(results.population["parameter"])
    layout, design = variant.posterior.layout, variant.design
    hierarchy, unit, n = layout.hierarchy, design.units[0], len(layout.people)
    names = [column.name for column in design.coded(unit).columns]
    cells = layout.to_columns(design, [unit]).toarray()[:, : hierarchy.n_own][
        [names.index(c) for c in columns]
    ]
    axes = [design.spec.axes[column.partition("[")[0]] for column in columns]
    low, high, is_log = np.transpose([(a.low, a.high, a.scale == "log") for a in axes])
    table = results.data.table.assign(person=pd.factorize(results.data.table["participant"])[0])
    log_lik = (slots if variant.model == "fixed_capacity" else mixture)(table, columns)

    def model():
        mean = cells[:, hierarchy.column] @ numpyro.sample(
            "usual", distributions.Normal(hierarchy.mean, hierarchy.sd)
        )
        x, variance = mean, 0
        for block in np.unique(hierarchy.block):
            own, terms = (
                hierarchy.block[hierarchy.variance_of] == block,
                hierarchy.term[hierarchy.block == block],
            )
            apart, root = deviations(
                str(block), hierarchy.scale, terms, n * own.sum() // len(terms)
            )
            x += apart.reshape(n, -1) @ cells[:, own].T
            variance += (
                (cells[:, own] @ jnp.kron(np.eye(own.sum() // len(terms)), root)) ** 2
            ).sum(axis=1)
        x = jnp.clip(x, -15, 15)
        numpyro.factor(
            "responses",
            log_lik(jnp.clip(jnp.where(is_log, jnp.exp(x), jax.nn.sigmoid(x)), low, high)),
        )
        numpyro.deterministic("mean", mean)
        numpyro.deterministic("sd", variance**0.5)

    return model, {"usual": hierarchy.mean}


def with_formulas(results):
    """Written from the manual alone."""
    table, axes = results.data.table, axes_of(results.run["models"]["mixture2"])
    kappa, guess = axes["kappa"], axes["guess_rate"]
    person, item, step = (
        pd.factorize(table[c], sort=True)[0] for c in ("participant", "item", "set_size")
    )
    spread = table["delay"].std(ddof=0)
    delay, near = (
        ((table["delay"] - table["delay"].mean()) / spread).to_numpy(),
        np.cos(table["error"].to_numpy()) - 1,
    )
    centre = np.array([kappa.mean, 0, 0, guess.mean])

    def model():
        widths = np.array([kappa.sd, kappa.sd / 2, kappa.sd, guess.sd])
        level, slope, rise, guessing = numpyro.sample("usual", distributions.Normal(centre, widths))
        reached = jnp.r_[0, numpyro.sample("steps", distributions.Dirichlet(np.ones(3))).cumsum()]
        cells = level + rise * (reached - reached.mean())
        people, root = deviations("people", widths / 2, np.arange(2), person.max() + 1)
        guessers, their_sd = deviations("guessers", widths / 2, np.array([3]), person.max() + 1)
        items = deviations("items", widths / 2, np.array([0]), item.max() + 1)[0]
        k = jnp.exp(
            cells[step] + people[person, 0] + (slope + people[person, 1]) * delay + items[item, 0]
        )
        k, g = jnp.clip(k, kappa.low, kappa.high), jax.nn.sigmoid(guessing + guessers[:, 0])[person]
        numpyro.factor(
            "responses", jnp.log((1 - g) * jnp.exp(k * near) / jax.scipy.special.i0e(k) + g).sum()
        )
        sds = jnp.sqrt((root**2).sum(axis=1))
        numpyro.deterministic("mean", jnp.r_[cells, slope / spread, rise / 3, guessing])
        numpyro.deterministic("sd", jnp.r_[jnp.full(4, sds[0]), sds[1] / spread, 0, their_sd[0]])

    return model, {"usual": centre}


def run_nuts(results, n_draws: int) -> tuple[dict, float, float]:
    """Chain x draw x row for `mean` and `sd`, and the CPU times of warm-up and sampling."""
    [spec] = results.run["models"].values()
    model, start = (with_formulas if spec["formulas"] else by_cell)(results)
    strategy = numpyro.infer.init_to_value(values=start)
    info = initialize_model(jax.random.key(0), model, init_strategy=strategy)
    begin, step = numpyro.infer.hmc.hmc(info.potential_fn)
    states = [begin(info.param_info, N_WARM, rng_key=jax.random.key(k)) for k in range(N_CHAINS)]

    def steps(count):
        def once(state, _):
            found = info.postprocess_fn((state := step(state)).z)
            return state, (found["mean"], found["sd"])

        def run(state):
            return jax.lax.scan(once, state, length=count)

        compiled = jax.jit(run).lower(states[0]).compile()
        return lambda starts: jax.block_until_ready([compiled(state) for state in starts])

    warm, warm_time = timed(steps(N_WARM), states)
    drawn, draw_time = timed(steps(n_draws), [state for state, _ in warm])
    means, sds = np.array([draws for _, draws in drawn], float).swapaxes(0, 1)
    return {"mean": means, "sd": sds}, warm_time, draw_time


def measure() -> list[dict]:
    rows, references = [], []
    for name, model in CASES.items():
        options = {"formulas": FORMULAS} if name == "formulas" else {}
        trials = read_trials(formula_cohort() if options else name)
        fitwm.fit(trials, model, participants=trials.table["participant"][0], **QUIET)  # compiles
        results, ours = timed(fitwm.fit, trials, model, **options, **QUIET)
        draws, warm_time, draw_time = run_nuts(results, N_DRAWS)
        table, least, gaps, sizes = results.population, results.population["ess"].min(), [], []
        reference = table[["model", "parameter"]].assign(data=name)
        for key, own in draws.items():
            reference[key], reference[f"{key}_error"] = own.mean((0, 1)), own.std((0, 1))
            gaps.append((np.abs(table[key] - reference[key]) / reference[f"{key}_error"]).max())
            sizes.append(effective_sample_size(own[..., own.std((0, 1)) > 0]).min())
        theirs = warm_time + draw_time * least / min(sizes)
        note = (
            f"{ours:.1f} s against {theirs:.1f} s for {least:.0f} effective draws; estimates "
            f"within {max(gaps):.2f} posterior SDs"
        )
        work = "with a slope, `mo()` and items" if options else f"on `{name}`"
        rows.append(row(f"hierarchical `{model}` {work}", "NumPyro's NUTS", 8, theirs / ours, note))
        references.append(reference)
    pd.concat(references).round(4).to_csv(ROOT / "tests" / "fixtures" / "nuts.csv", index=False)
    return rows
