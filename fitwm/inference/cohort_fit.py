"""One model fitted to a whole cohort: the population's table, and each person's part in it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fitwm.design.design import Design
from fitwm.design.layout import Layout
from fitwm.inference.emulator.emulator import Emulated
from fitwm.inference.emulator.evaluations import Evaluations
from fitwm.inference.evidence.bridge import evidence_of
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.importance import N_KEPT, PersonPosterior
from fitwm.inference.likelihood import MapTasks
from fitwm.inference.person import summaries
from fitwm.inference.population import Sampled, Source, in_turn, sample_population
from fitwm.inference.posterior import Posterior, reliability, spread_of
from fitwm.inference.sampler.diagnostics import diagnose, effective_draws
from fitwm.models.contract import Floats


class PopulationFit(NamedTuple):
    """people     For each unit.
    estimates  For each unit: each quantity's estimate, interval and effective draws.
    rows       Of the population's table.
    arrays     The chains, and the emulator if there is one.
    """

    people: list[PersonPosterior]
    estimates: list[dict[str, list[float]]]
    rows: list[dict[str, Any]]
    arrays: dict[str, np.ndarray]
    problems: list[str]


def fit_population(
    design: Design,
    starts: Sequence[Floats],
    seen: Sequence[Evaluations] | None,
    map_tasks: MapTasks = in_turn,
) -> PopulationFit:
    sampled = sample_population(Layout([design]), [Source(design, starts, None, seen)], map_tasks)
    posterior, [cohort] = sampled.posterior, sampled.cohorts
    people, estimates = zip(*_people(sampled, design), strict=True)
    arrays = posterior.chains._asdict() | (
        cohort.emulator.arrays() if isinstance(cohort, Emulated) else {}
    )
    return PopulationFit(
        list(people),
        list(estimates),
        list(_rows(posterior, design)),
        arrays,
        list(posterior.problems),
    )


def _people(
    sampled: Sampled, design: Design
) -> Iterator[tuple[PersonPosterior, dict[str, list[float]]]]:
    posterior, [cohort], hierarchy = sampled.posterior, sampled.cohorts, sampled.chains.hierarchy
    evidence, draws = evidence_of(sampled, design.spec.effort), posterior.draws
    kept, n_units = (
        np.linspace(0, len(draws.people) - 1, N_KEPT).astype(int),
        np.bincount(cohort.people),
    )
    size, shared = hierarchy.n_own + hierarchy.n_shared, draws.shared(hierarchy)
    for k, (coded, person) in enumerate(zip(cohort.units, cohort.people, strict=True)):
        matrix = cohort.to_columns[
            cohort.starts[k] : cohort.starts[k + 1], person * size : (person + 1) * size
        ]
        x, prior = np.hstack([draws.people[:, person], shared]) @ matrix.T, None
        if evidence.without:
            mean, covariance = evidence.without[person]
            prior = Gaussian(
                matrix @ mean, matrix @ covariance @ matrix.T + 1e-9 * np.eye(x.shape[1])
            )
        share, variance = (
            evidence.shares[person] / n_units[person],
            evidence.variances[person] / n_units[person],
        )
        quantities = coded.report(x)
        sizes = effective_draws(
            posterior.by_chain(np.column_stack([x[:, :0], *quantities.values()]))
        )
        estimates = {
            name: [*found, ess]
            for (name, found), ess in zip(summaries(coded, quantities.items()), sizes, strict=True)
        }
        yield (
            PersonPosterior(
                [column.name for column in coded.columns], x[kept], share, variance, prior
            ),
            estimates,
        )


def _rows(posterior: Posterior, design: Design) -> Iterator[dict[str, Any]]:
    layout = posterior.layout
    for quantity, people in posterior.quantities(design):
        axis, mean, sd = (
            design.spec.axes[quantity.parameter],
            posterior.mean(quantity),
            posterior.sd(quantity),
        )
        is_shared, median = (
            not sd.any(),
            spread_of(mean) if quantity.slope else axis.natural(spread_of(mean)),
        )
        r_hat, ess = diagnose(
            posterior.by_chain(np.column_stack([mean, mean if is_shared else sd]))
        )
        row = {factor: level for factor, level in quantity.cell if factor in design.by}
        row |= {"parameter": quantity.name(design.by), "scale": axis.scale}
        for name, three in {"mean": spread_of(mean), "sd": spread_of(sd), "median": median}.items():
            row |= dict(zip((name, f"{name}_low", f"{name}_high"), map(float, three), strict=True))
        row["reliability"] = np.nan
        if not is_shared:
            own = posterior.people(quantity)[:, layout.people.index.isin(people)]
            row["reliability"] = reliability(own if quantity.slope else axis.clipped(own))
        row |= {"ess": float(ess.min()), "r_hat": float(r_hat.max()), "n": len(people)}
        yield row | {"structure": "shared" if is_shared else layout.structure}
