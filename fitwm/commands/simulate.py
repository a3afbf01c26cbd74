"""`simulate`: trials, and scores to go with them, from a model whose parameters are known."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fitwm.commands.arguments import FilePath, as_fitted, as_params, writable_file
from fitwm.commands.cohorts import fitted_people, given_ranges, trials_to_answer
from fitwm.design.names import parameter_of
from fitwm.design.specification import DEFAULT_SEED, specify
from fitwm.errors import InputError
from fitwm.models.contract import Model
from fitwm.models.registry import all_models, get_model
from fitwm.results.files import write_outputs
from fitwm.results.result_files import to_csv
from fitwm.simulation.cohorts import TRUE, linked_scores, simulate_cohort, stream
from fitwm.simulation.people import Drawn, People, is_log_scaled
from fitwm.simulation.populations import NOBODY, population_for
from fitwm.wording import listing

DEFAULT_PEOPLE = 20


def simulate(
    model: str | Model | None = None,
    *,
    task: str | None = None,
    like: Any = None,
    n: int | None = None,
    params: Mapping[str, Any] | None = None,
    people_from: str | None = None,
    criterion: int | None = None,
    probabilities: bool = False,
    engine: str | None = None,
    seed: int = DEFAULT_SEED,
    out: FilePath | None = None,
    scores_out: FilePath | None = None,
    link: Mapping[str, float] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Simulated people's trials in the standard columns, with `true_<parameter>` and `source`.

    task        A built-in design, such as "shj" or "colour".
    like        Instead of a task: data whose trials are kept, and whose responses are replaced.
                If it is a fit, the people come from its population, by default its best model's.
    n           How many people: by default 20, or those of `like`.
    params      {name: value} for everyone, or {name: (low, high)} to draw from for each person.
    people_from  A named data set, whose people give the parameters that are not in `params`.
                Without `params`, the model's usual one does, unless this is "defaults".
    criterion   End each learning problem after this many perfect blocks in a row.
    probabilities  Add `p_response`: the learner's probability of choosing the second category.
    out         A .csv file for the trials.
    scores_out  A .csv file for `simulate_scores(trials, link)`.
    options     The task's options (types, blocks, condition, set_sizes, n_trials, cues,
                locations), or how to read `like`.
    """
    if link and scores_out is None:
        raise InputError("--link describes simulated scores. Name their file with --scores-out.")
    trials_file = None if out is None else _csv_file(out, overwrite, like)
    scores_file = None if scores_out is None else _csv_file(scores_out, overwrite, like, out)
    dataset, params = people_from or (NOBODY if params else None), as_params(params, engine=engine)
    fitted = as_fitted(like)
    template = trials_to_answer(task, fitted or like, n, DEFAULT_PEOPLE, seed, options)
    people: People
    source = template.reading.source
    if fitted:
        people = fitted_people(fitted, model, seed, params or people_from)[0]
    elif model is None:
        raise InputError("Name a --model to simulate, or give a result folder as --like.")
    else:
        [spec] = specify([model], template, params=params, seed=seed)
        population = population_for(spec.model, dataset)
        people = Drawn(spec, given_ranges(spec, params), population)
        source += f", people like those of {population.dataset}" if population else ""
    spec = people.spec
    trials = spec.task.to_standard(simulate_cohort(people, template, criterion, probabilities))
    trials["source"] = source

    tables = {trials_file: trials} if trials_file else {}
    if scores_file:
        tables[scores_file] = simulate_scores(trials, link, model=spec.model, seed=seed)
    write_outputs({path: to_csv(table) for path, table in tables.items()})
    return trials


def simulate_scores(
    trials: pd.DataFrame,
    link: Mapping[str, float] | None = None,
    *,
    model: str | Model | None = None,
    seed: int = DEFAULT_SEED,
) -> pd.DataFrame:
    """A simulated z-score, `wmc`, for each person that `simulate` returned.

    link   {parameter: r}: the population correlation of `wmc` with that parameter's true values,
           on the scale that they were drawn on. Without it, `wmc` is unrelated to anything.
    model  Needed only for a model of your own, to tell which parameters have a log scale.
    """
    people = trials.drop_duplicates("participant")
    signal, r = np.zeros(len(people)), 0.0
    if link:
        (name, r), *others = link.items()
        if others or not isinstance(r, Real) or not -1 <= r <= 1:
            raise InputError(f"--link takes one parameter and an r from -1 to 1, not {dict(link)}.")
        cells = [c.removeprefix(TRUE) for c in people if c.startswith(f"{TRUE}{name}[")]
        if TRUE + name not in people or people[TRUE + name].nunique() < 2:
            raise InputError(
                f"Scores cannot go with {name}, as these people do not differ in one value of it. "
                f"Give it a range, as in --set {name}=LOW:HIGH"
                + (f", or name one of {listing(cells)}." if cells else ".")
            )
        signal = people[TRUE + name].to_numpy(float)
        models = all_models() if model is None else [get_model(model)]
        own = [p for m in models for p in m.parameters if p.name == parameter_of(name)]
        if any(map(is_log_scaled, own)) and (signal > 0).all():
            signal = np.log(signal)
        signal = (signal - signal.mean()) / signal.std()
    wmc = linked_scores(signal, float(r), stream(seed, "scores")).round(4)
    return pd.DataFrame(
        {"participant": people["participant"].to_numpy(), "wmc": wmc, "source": "simulated"}
    )


def _csv_file(file: FilePath, overwrite: bool, *inputs: Any) -> Path:
    if Path(file).suffix.lower() != ".csv":
        raise InputError(f"Simulated data are written as CSV, so {file} must end in .csv.")
    return writable_file(file, inputs, overwrite)
