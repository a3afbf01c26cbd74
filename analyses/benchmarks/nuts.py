"""Hierarchical fits beside NumPyro's NUTS, with the same priors.

NUTS is written as an experienced user would: non-centred, in single precision, on flat arrays of
items, and on counts for change detection. It has four chains of 500 warm-up steps, and samples for
as long as it takes to match our least effective sample size. Our time is that of the whole `fit`,
with its maxima, evidence and predictive checks. Neither side is charged for compiling.

Run alone, this writes longer NUTS runs to tests/fixtures/nuts.csv:

python -m analyses.benchmarks.nuts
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
from fitwm.design.specification import axes_of
from fitwm.tasks.reading.read import read_trials

CASES = {
    "mixture2": "zhang_luck2008",
    "mixture3": "oberauer_lin2017",
    "fixed_capacity": "rouder2008",
}
N_CHAINS, N_WARM = 4, 500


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


def hierarchical(results):
    table, columns = results.data.table, list(results.population["parameter"])
    table = table.assign(person=pd.factorize(table["participant"])[0])
    [spec] = results.run["models"].values()
    axes = [axes_of(spec)[column.partition("[")[0]] for column in columns]
    centre, width, low, high = np.array([(a.mean, a.sd, a.low, a.high) for a in axes]).T
    is_log = np.array([axis.scale == "log" for axis in axes])
    log_lik = (slots if spec["model"] == "fixed_capacity" else mixture)(table, columns)

    def model():
        mean = numpyro.sample("mean", distributions.Normal(centre, width))
        half_t = distributions.FoldedDistribution(distributions.StudentT(4, 0, width / 2))
        sd = numpyro.sample("sd", half_t)
        z = numpyro.sample(
            "z", distributions.Normal().expand([table["person"].max() + 1, len(axes)])
        )
        x = jnp.clip(mean + sd * z, -15, 15)
        values = jnp.clip(jnp.where(is_log, jnp.exp(x), jax.nn.sigmoid(x)), low, high)
        numpyro.factor("responses", log_lik(values))

    return model, {"mean": centre, "sd": width / 4}


def run_nuts(results, n_draws: int) -> tuple[dict, float, float]:
    """Chain x draw x column for `mean` and `sd`, and the CPU times of warm-up and sampling."""
    model, start = hierarchical(results)
    strategy = numpyro.infer.init_to_value(values=start)
    info = initialize_model(jax.random.key(0), model, init_strategy=strategy)
    begin, step = numpyro.infer.hmc.hmc(info.potential_fn)
    states = [begin(info.param_info, N_WARM, rng_key=jax.random.key(k)) for k in range(N_CHAINS)]

    def steps(count):
        def run(state):
            return jax.lax.scan(
                lambda s, _: (new := step(s), (new.z["mean"], new.z["sd"])), state, length=count
            )

        compiled = jax.jit(run).lower(states[0]).compile()
        return lambda starts: jax.block_until_ready([compiled(state) for state in starts])

    warm, warm_time = timed(steps(N_WARM), states)
    drawn, draw_time = timed(steps(n_draws), [state for state, _ in warm])
    means, log_sds = np.array([draws for _, draws in drawn], float).swapaxes(0, 1)
    return {"mean": means, "sd": np.exp(log_sds)}, warm_time, draw_time


def measure() -> list[dict]:
    rows = []
    for model, name in CASES.items():
        trials = read_trials(name)
        fitwm.fit(trials, model, **QUIET)
        results, ours = timed(fitwm.fit, trials, model, **QUIET)
        draws, warm_time, draw_time = run_nuts(results, 1000)
        least = results.population["ess"].min()
        theirs = warm_time + draw_time * least / min(
            effective_sample_size(d).min() for d in draws.values()
        )
        gap = max(
            (np.abs(results.population[key] - d.mean((0, 1))) / d.std((0, 1))).max()
            for key, d in draws.items()
        )
        note = (
            f"{ours:.1f} s against {theirs:.1f} s for {least:.0f} effective draws; estimates "
            f"within {gap:.2f} posterior SDs"
        )
        rows.append(
            row(f"hierarchical `{model}` on `{name}`", "NumPyro's NUTS", 3, theirs / ours, note)
        )
    return rows


def write_reference() -> None:
    parts = []
    for model, name in CASES.items():
        results = fitwm.fit(name, model, **QUIET)
        table = results.population[["model", "parameter"]].assign(data=name)
        for key, draws in run_nuts(results, 3000)[0].items():
            table[key], table[f"{key}_error"] = draws.mean((0, 1)), draws.std((0, 1))
        parts.append(table)
    pd.concat(parts).round(4).to_csv(ROOT / "tests" / "fixtures" / "nuts.csv", index=False)


if __name__ == "__main__":
    write_reference()
