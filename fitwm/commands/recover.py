"""`recover`: simulate people, fit them, and see how much of the truth comes back."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any

import pandas as pd

from fitwm.commands.arguments import FilePath, as_fitted, as_params
from fitwm.commands.cohorts import fitted_people, given_ranges, trials_to_answer, with_length
from fitwm.commands.exporting import illustrator
from fitwm.commands.studies import calibration_ranks, cohort_posterior, grouped, joined, power_of
from fitwm.design.layout import FEWEST_PEOPLE
from fitwm.design.names import column_name, parameter_of
from fitwm.design.overrides import override
from fitwm.design.specification import DEFAULT_SEED, Specification, specify
from fitwm.design.units import split_into_units
from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_TRIALS_PER_PERSON
from fitwm.models.contract import Model
from fitwm.models.parameters import Parameter
from fitwm.report.answer import calibration_in_words, plan_in_words
from fitwm.results.results import Results
from fitwm.running.assembly import assemble
from fitwm.running.cohort import CohortFit, fit_cohorts
from fitwm.running.folder import hold_folder
from fitwm.running.progress import Progress
from fitwm.running.runner import start_runner
from fitwm.simulation.cohorts import changes_responses, simulate_cohort, stream
from fitwm.simulation.effects import Difference, WithDifference
from fitwm.simulation.people import Drawn, People, cells_of, typical_range
from fitwm.simulation.populations import population_for
from fitwm.stats.checks import calibration, recovery
from fitwm.stats.checks.power import LARGEST_STUDY, POWER_COLUMNS, SMALLEST_STUDY
from fitwm.tasks.reading.selection import only_people
from fitwm.tasks.trials import Trials
from fitwm.typed import as_list
from fitwm.wording import listing

DEFAULT_PEOPLE = 40
USUAL_LINKS, USUAL_SIZES = (0.3, 0.5), (30, 60, 120)
MOST_COHORTS = 2000
_FILES = {
    "recovery.csv": "parameters",
    "estimates.csv": "estimates",
    "confusion.csv": "confusion",
    "power.csv": "power",
    "calibration.csv": "calibration",
    "ranks.csv": "ranks",
}


@dataclass(frozen=True)
class Recovery:
    """The tables of a recovery study, and the fits behind them.

    parameters  r, bias, interval coverage and reliability for each model's parameters.
    estimates   Each person's true value beside its estimate.
    confusion   For each true model, the share of people whom each model fits best.
    power       The chance of detecting each link or difference, by sample size.
    calibration  With `calibrate`: whether each quantity's `ranks` are even.
    answer      What all that means for a study, in words.
    """

    parameters: pd.DataFrame
    estimates: pd.DataFrame
    confusion: pd.DataFrame
    power: pd.DataFrame
    results: Results
    calibration: pd.DataFrame
    ranks: pd.DataFrame
    answer: str


def recover(
    models: str | Model | Iterable[str | Model] | None = None,
    *,
    task: str | None = None,
    like: Any = None,
    n: int | None = None,
    trials: int | Sequence[int] | None = None,
    out: FilePath | None = None,
    params: Mapping[str, Any] | None = None,
    people_from: str | None = None,
    known: bool = False,
    criterion: int | None = None,
    parameter: str | None = None,
    links: float | Sequence[float] = USUAL_LINKS,
    effect: str | None = None,
    effect_sd: float | None = None,
    people: int | Sequence[int] = USUAL_SIZES,
    calibrate: int | None = None,
    studies: int | None = None,
    likelihood: str | None = None,
    engine: str | None = None,
    ladder: Sequence[int] | None = None,
    effort: float = 1.0,
    seed: int = DEFAULT_SEED,
    figure: FilePath | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = True,
    **options: Any,
) -> Recovery:
    """Simulate `n` people (40, or those of `like`) from each model, and fit all models to all.

    like       Trials to answer, with or without responses. A fit also gives the people.
    trials     Lengths of the task to try, in trials a person.
    params     A value is true of everyone and known to the fit. A range is drawn from for each
               person, and is not told to the fit.
    people_from  A named data set, whose people give the other free parameters; by default the
               model's usual one. Failing that, or with "defaults", they come from usual ranges.
    known      Hold all but the capacity and the ranges at their defaults, also in the fit.
    parameter  For power: the one that a score goes with; by default the capacity, or the first.
    links      For power: correlations between that parameter and the score.
    effect     For power: two conditions or groups, as in "kappa[valid]-kappa[neutral]=0.3".
    effect_sd  How much people differ in an effect of conditions; by default half its size.
    people     For power: sample sizes.
    calibrate  Also check the fit on this many whole cohorts, drawn from its prior.
    studies    No longer needed, since power is computed.
    figure     Also draw reliability, power and calibration: .pdf, .svg or .png.

    The other arguments are those of `simulate` and `fit`.
    """
    links, people, lengths = as_list(links), as_list(people), list(dict.fromkeys(as_list(trials)))
    _check_study_options(links, people, lengths, calibrate)
    tell, draw, fitted = Progress(progress), illustrator(figure, overwrite), as_fitted(like)
    if studies is not None:
        tell.say("Power is computed, and no longer counted in studies. Leave out --studies.")
    params = as_params(params, likelihood=likelihood, engine=engine)
    template = trials_to_answer(task, fitted or like, n, DEFAULT_PEOPLE, seed, options)
    if template.table["participant"].nunique() < FEWEST_PEOPLE:
        if calibrate:
            raise InputError(f"--calibrate needs cohorts of {FEWEST_PEOPLE} people. Raise --n.")
        if parameter or (tuple(links), tuple(people)) != (USUAL_LINKS, USUAL_SIZES):
            raise InputError(
                f"--parameter, --link and --people are for power, which needs {FEWEST_PEOPLE} "
                "simulated people. Raise --n."
            )
    sources: list[People]
    if fitted:
        found = fitted_people(fitted, models, seed, params or known or ladder or people_from)
        sources = [replace(one, spec=replace(one.spec, effort=effort, folds=0)) for one in found]
    elif not as_list(models):
        raise InputError("Name a --model to simulate, or give a result folder as --like.")
    else:
        asked = specify(models, template, params=params, effort=effort, seed=seed)
        fixed = {name: v for name, v in params.items() if not isinstance(v, tuple | list)}
        usual = specify(models, template, params=fixed, ladder=ladder, effort=effort, seed=seed)
        pairs = zip(asked, usual, strict=True)
        sources = [_plan(*pair, params, people_from, known, ladder) for pair in pairs]
    origins, own_by = sources, fitted.run["by"] if fitted else []
    if effect is None and effect_sd is not None:
        raise InputError("--effect-sd describes an --effect. Give both, or neither.")
    difference = None if effect is None else Difference.read(effect, effect_sd, template)
    if difference:
        _require_informed("--effect", difference.parameter, sources, template)
        sources = [_with_difference(source, difference) for source in sources]
    if parameter:
        _require_informed("--parameter", parameter, sources, template)
    specs, by = [source.spec for source in sources], [*dict.fromkeys([*recovery.BY, *own_by])]
    simulated = _simulate(sources, template, lengths, criterion)
    units = split_into_units(simulated, by)
    parts = grouped(units, lambda unit: unit.level[: len(recovery.BY)])

    with (
        start_runner([spec.model for spec in specs], jobs, scheduler, tell) as runner,
        nullcontext() if out is None else hold_folder(out, [like], tell, _FILES) as folder,
    ):
        tell.say(f"Fitting {len(units)} people ({simulated.reading.source}).")
        runner.store = folder.store if folder else runner.store
        cohorts = {(s.label, *part): CohortFit.of(s, parts[part]) for s in specs for part in parts}
        done = fit_cohorts(list(cohorts.values()), simulated, by, runner)
        results = assemble(done, units, simulated, by, seed)
        power = [
            {"model": label, "n_trials": length} | row
            for source, (label, length) in product(sources, parts)
            if label == source.spec.label
            if (posterior := cohort_posterior(cohorts[label, label, length], simulated, by))
            for row in power_of(source, posterior, runner, parameter, links, difference, people)
        ]
        shortest = with_length(template, min(lengths, default=None))
        ranks = [
            row
            for spec in specs
            if calibrate and spec.free
            for row in calibration_ranks(spec, shortest, own_by, criterion, calibrate, runner)
        ]
        study = _study(results, power, ranks, difference, origins)
        if folder:
            tables = {file: getattr(study, name) for file, name in _FILES.items()}
            left_out = () if calibrate else ("calibration.csv", "ranks.csv")
            folder.save(results, {f: table for f, table in tables.items() if f not in left_out})
    draw(lambda plots: plots.plot_recovery(study))
    return study


def _study(
    results: Results,
    power_rows: Sequence[Any],
    rank_rows: Sequence[Any],
    difference: Difference | None,
    origins: Sequence[People],
) -> Recovery:
    estimates = recovery.estimates_beside_truth(results)
    recovered = recovery.summarise_recovery(estimates)
    power = pd.DataFrame(power_rows, columns=POWER_COLUMNS)
    ranks = pd.DataFrame(rank_rows, columns=calibration.RANK_COLUMNS)
    calibrated, confusion = calibration.summarise_ranks(ranks), recovery.confusion_matrix(results)
    answer = [
        *(_origin(one, set(recovered["parameter"].map(parameter_of))) for one in origins),
        *plan_in_words(recovered, power, difference),
        *calibration_in_words(calibrated, ranks),
        *(f"{m}: {text}" for m, own in results.run["problems"].items() for text in own[:1]),
    ]
    tables = recovered, estimates, confusion, power
    return Recovery(*tables, results, calibrated, ranks, "\n".join(answer))


def _check_study_options(
    links: Sequence[Any], people: Sequence[Any], lengths: Sequence[Any], calibrate: int | None
) -> None:
    if calibrate is not None:
        require_count("--calibrate", calibrate, least=2, most=MOST_COHORTS)
    for size in people:
        require_count("--people", size, least=SMALLEST_STUDY, most=LARGEST_STUDY)
    for length in lengths:
        require_count("--trials", length, least=2, most=MAX_TRIALS_PER_PERSON)
    if not all(isinstance(link, Real) and -1 <= float(link) <= 1 for link in links):
        raise InputError(f"--link takes correlations from -1 to 1, not {links}.")


def _plan(
    asked: Specification,
    usual: Specification,
    params: Mapping[str, Any],
    dataset: str | None,
    known: bool,
    ladder: Sequence[int] | None,
) -> Drawn:
    """Who is simulated, and how they are fitted: within the usual bounds, if those suffice."""
    ranges, population = given_ranges(asked, params), population_for(asked.model, dataset)
    fitted: list[Parameter] = []
    for wanted, parameter in zip(asked.parameters, usual.parameters, strict=True):
        name = parameter.name
        if name in ranges and not (ladder and parameter.ladder):
            ends = [*ranges[name], *(parameter.bounds or ())]
            parameter = override(parameter, (min(ends), max(ends)))
        elif name in params and name not in ranges:
            parameter = wanted
        elif parameter.is_free and known and not parameter.ladder:
            parameter = replace(parameter, free=False)
        elif parameter.is_free and not (population and population.has(parameter)):
            ranges.setdefault(name, typical_range(parameter))
        fitted.append(parameter)
    return Drawn(replace(usual, parameters=tuple(fitted)), ranges, population)


def _origin(people: People, fitted: set[str]) -> str:
    """Reliability and power depend on how much people differ, so the answer says who they are."""
    start, ranges = f"The simulated people of {people.spec.label}", "ranges, and not real people"
    if not isinstance(people, Drawn):
        return f"{start} are like those of your fit."
    if people.population and any(p.name not in people.ranges for p in people.spec.free):
        ranged = [name for name in people.ranges if name in fitted]
        but = f", but for {listing(ranged, 20)}" if ranged else ""
        return f"{start} are like those of {people.population.dataset}{but}."
    return f"{start} follow {ranges}. The answer holds only if yours differ as much."


def _require_informed(flag: str, name: str, sources: Sequence[People], template: Trials) -> None:
    parameter = parameter_of(name)
    if not (specs := [source.spec for source in sources if parameter in source.spec.axes]):
        raise InputError(f"{flag} {name}: no chosen model fits a parameter of that name.")
    if not any(changes_responses(spec, parameter, template) for spec in specs):
        raise InputError(
            f"{flag} {name}: this design cannot inform {parameter}, since no response depends on "
            "it. Change the trials, or ask about another parameter."
        )
    if name == parameter:
        return
    known = [
        column_name(parameter, [*cell.values()])
        for spec in specs
        for own in spec.free
        if own.name == parameter
        for cell in cells_of(own, template.table)[1]
    ]
    # A fit's formulas and --by give further names, which its people's true values have.
    first = only_people(template, template.table["participant"][:1]).table
    known += [key for one in sources for key in one.person(first, stream(0)).truth]
    known = [key for key in dict.fromkeys(known) if parameter_of(key) == parameter]
    if name not in known:
        raise InputError(f"{flag} {name}: there is no such cell. Choose {listing(known, 20)}.")


def _with_difference(people: People, difference: Difference) -> People:
    """Groups need no simulating: their difference is measured as well as a mean is."""
    is_within = difference.factor and difference.parameter in people.spec.axes
    return WithDifference(people, difference) if is_within else people


def _simulate(
    sources: Sequence[People],
    template: Trials,
    lengths: Sequence[int | None],
    criterion: int | None,
) -> Trials:
    """The same people answer at every length."""
    tables, usual = [], round(len(template.table) / template.table["participant"].nunique())
    for source, length in product(sources, lengths or [None]):
        table = simulate_cohort(source, with_length(template, length), criterion).table
        label = source.spec.label
        table["participant"] = (
            f"{label}:" + table["participant"] + (f":{length}" if len(lengths) > 1 else "")
        )
        tables.append(
            table.assign(**{recovery.TRUE_MODEL: label, recovery.LENGTH: length or usual})
        )
    return joined(template, tables)
