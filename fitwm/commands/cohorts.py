"""What `simulate` and `recover` share: the trials to answer, and the people who answer them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from fitwm.commands.arguments import with_own_models
from fitwm.design.specification import Specification
from fitwm.errors import InputError, require_count
from fitwm.limits import MAX_ROWS
from fitwm.models.parameters import Bounds
from fitwm.results.results import Results
from fitwm.simulation.cohorts import stream
from fitwm.simulation.people import Fitted
from fitwm.stats.variants import choose_variants, with_population
from fitwm.tables.options import conditions, flag_of
from fitwm.tasks.designs import design as build_design
from fitwm.tasks.designs import require_design
from fitwm.tasks.reading.privacy import design_only
from fitwm.tasks.reading.read import READING_OPTIONS, read_trials
from fitwm.tasks.reading.selection import only_people, people_where, person_columns
from fitwm.tasks.registry import DESIGNS, TASKS
from fitwm.tasks.trials import Reading, Trials
from fitwm.typed import as_list


def trials_to_answer(
    task: str | None,
    like: Any,
    n: int | None,
    default_n: int,
    seed: int,
    options: Mapping[str, Any],
) -> Trials:
    """`n` people's trials, from a built-in task or from data. Their outcomes mean nothing."""
    if (task is None) == (like is None):
        raise InputError(f"Give either --task ({', '.join(DESIGNS)}) or --like DATA.")
    require_count("--seed", seed, least=0)
    if n is not None:
        require_count("--n", n)
    design = _flat(options)
    if task is not None:
        return trials_of_task(task, n or default_n, seed, design)
    if unused := [name for name in design if name not in READING_OPTIONS]:
        raise InputError(f"--like keeps the trials as they are, so {unused[0]} does not apply.")
    if isinstance(like, Results):
        return _from_fit(like, n, design)
    trials = read_trials(like, None, True, **{k: options[k] for k in design if k in options})
    return _from_data(trials, n, as_list(options.get("keep")))


def trials_of_task(
    name: str, n: int, seed: int, options: Mapping[str, Any], for_real_people: bool = False
) -> Trials:
    require_design(name)
    require_count("--seed", seed, least=0)
    require_count("--n", n)
    task, (_, rotate, caveat) = DESIGNS[name]

    def person(number: int) -> pd.DataFrame:
        turn = {option: values[number % len(values)] for option, values in rotate.items()}
        table = build_design(name, stream(seed, "design", number), **(turn | _flat(options)))
        return task.counterbalanced(table, number) if for_real_people else table

    _require_size(n * len(person(0)))
    table = _numbered([person(number) for number in range(n)], "p" if for_real_people else "sim")
    source = ", ".join(filter(None, (f"simulated {name} task", caveat)))
    reading = Reading(source, labels=task.labels_for(table))
    return Trials(task.name, table.assign(**{task.outcome: 0.0}), reading)


def _flat(options: Mapping[str, Any]) -> dict[str, Any]:
    """The command line gives a task's options as one, `design`."""
    return {**(options.get("design") or {}), **{k: v for k, v in options.items() if k != "design"}}


def _from_fit(results: Results, n: int | None, options: Mapping[str, Any]) -> Trials:
    trials, models = results.data, results.run["models"].values()
    if late := [name for name, value in options.items() if name != "where" and as_list(value)]:
        raise InputError(f"A fit's trials are read already, so {flag_of(late[0])} is too late.")
    if where := conditions(options.get("where")):
        trials = only_people(trials, people_where(trials, where))
    factors = [f for spec in models for own in spec.get("factors", {}).values() for f in own]
    columns = [column for spec in models for column in spec.get("columns", ())]
    # What the formulas read from the scores goes with each person's trials.
    named = [c for c in dict.fromkeys([*factors, *columns]) if c not in trials.table]
    table = trials.table.join(person_columns(trials, named), on="participant")
    return _from_data(replace(trials, table=table), n, [*results.run["by"], *factors, *columns])


def _from_data(trials: Trials, n: int | None, kept: Sequence[str]) -> Trials:
    trials = design_only(trials, kept)
    table = trials.table
    if n is not None:
        people = [part for _, part in table.groupby("participant", sort=False)]
        _require_size(n * len(table) // len(people))
        table = _numbered([part for part, _ in zip(cycle(people), range(n), strict=False)])
    source = "simulated responses to given trials"
    if "stimuli" in table and (table["stimuli"] == "reconstruction").any():
        source += ", on a reconstruction of the unpublished stimuli"
    reading = replace(trials.reading, source=source, notes=(), left_out=(), parts=())
    return Trials(trials.task, table, reading)


def _require_size(n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(f"That is {n_rows:,} trials, and the limit is {MAX_ROWS:,}. Lower --n.")


def _numbered(people: Sequence[pd.DataFrame], prefix: str = "sim") -> pd.DataFrame:
    table = pd.concat(people, ignore_index=True).drop(
        columns=["participant", "row"], errors="ignore"
    )
    names = [f"{prefix}{number:03}" for number in range(1, len(people) + 1)]
    table.insert(0, "participant", np.repeat(names, [len(person) for person in people]))
    table.insert(1, "row", np.arange(1, len(table) + 1))
    return table


def with_length(template: Trials, n_trials: int | None) -> Trials:
    if n_trials is None:
        return template
    people = template.table.groupby("participant", sort=False)
    _require_size(n_trials * people.ngroups)
    table = pd.concat([TASKS[template.task].resized(own, n_trials) for _, own in people])
    return replace(template, table=table.reset_index(drop=True))


def fitted_people(results: Results, models: Any, seed: int, changes: Any) -> list[Fitted]:
    """The populations of these models, or of the best one, at their posterior means."""
    if changes:
        raise InputError(
            "With a fit as --like, its population gives the values. Leave out --set, --known, "
            "--ladder and --people-from."
        )
    runs, names = with_own_models([results], models)
    variants = with_population(choose_variants(runs, names), "Simulating from a fit needs")
    chosen = variants if names else variants[:1]
    return [Fitted(replace(v.design.spec, seed=seed), v.design, v.posterior) for v in chosen]


def given_ranges(spec: Specification, params: Mapping[str, Any]) -> dict[str, Bounds]:
    """The parameters for which the user gave a range, with their checked bounds."""
    return {p.name: p.bounds for p in spec.free if p.name in params and p.bounds}
