"""`check_model`: every check in turn, with all that goes wrong reported in the user's terms."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fitwm.errors import InputError
from fitwm.models.checking import behaviour
from fitwm.models.checking.probabilities import it_is_the_simulators_distribution
from fitwm.models.checking.specimen import Specimen, built_in_trials, specimen
from fitwm.models.contract import Model
from fitwm.models.registry import get_model, refusal
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials

Check = Callable[[Specimen], Iterator[str]]

# Each with what it was doing, should the model's code fail.
_CLAIMS: dict[Check, str] = {
    behaviour.time_outs_score_nothing: "With time-outs among the trials",
    behaviour.it_repeats_itself: "On a second call",
    behaviour.it_reaches_workers: "On being sent to another process",
    behaviour.trials_are_independent: "On part of the trials, as `independent_trials` allows",
    behaviour.values_act_by_trial: "With a value for each trial, as `per_trial` allows",
    behaviour.batches_score_each_draw: "With columns of values, as `batched` allows",
    behaviour.readouts_need_no_new_run: "With new values of the `readout_parameters`",
}
_NOT_USERS = (str(Path(__file__).parents[2]), *map(sysconfig.get_path, ("stdlib", "purelib")))


def check_model(model: str | Model | type[Model], data: Any = None, **reading: Any) -> None:
    """Test a model before fitting it. Raises `InputError` with each fault that it finds.

    The likelihood must be a number, sum to 1, and agree with the simulator, both at the default
    values and away from them. What the model claims of its code, such as `batched`, must be true.

    data     Trials to test on, if the model needs more than its task's own design has.
    reading  How to read them, as for `check`.
    """
    model = get_model(model)
    if data is None:
        task = TASKS[model.task]
        table = built_in_trials(task)
        trials = Trials(task.name, table, Reading("", labels=task.labels_for(table)))
    else:
        trials = read_trials(data, **reading)
    if trials.task != model.task:
        raise InputError(f"{model.name} is a {model.task} model, and these are {trials.task} data.")
    if reason := refusal(model, trials):
        raise InputError(
            f"{model.name} cannot use these trials: {reason}. Give `data` that it can."
        )
    with np.errstate(all="ignore"):
        faults = _faults(specimen(model, trials.table, len(trials.reading.labels)))
    if faults:
        raise InputError(*faults)


def _faults(case: Specimen) -> list[str]:
    """A later stage would only repeat the faults of an earlier one."""
    if faults := _found(behaviour.outcomes_are_possible, case, "While simulating"):
        return faults
    case = _with_own_responses(case)
    if faults := _found(behaviour.likelihood_is_a_number, case, "While scoring"):
        return faults
    if faults := [f for check, doing in _CLAIMS.items() for f in _found(check, case, doing)]:
        return faults
    if faults := _found(it_is_the_simulators_distribution, case, "On a few trials"):
        return faults
    # A term whose default is 0 shows only elsewhere.
    steps = {p.name: 0.8 * (-1) ** k for k, p in enumerate(reversed(case.free))}
    case = replace(case, values=case.moved(steps))
    where = ", ".join(f"{name} = {case.values[name]:.3g}" for name in reversed(steps))
    faults = _found(behaviour.outcomes_are_possible, case, "While simulating") or _found(
        it_is_the_simulators_distribution, _with_own_responses(case), "On a few trials"
    )
    return [f"{fault} This was with {where}." for fault in faults]


def _with_own_responses(case: Specimen) -> Specimen:
    return replace(case, table=case.answered(case.simulate(case.table, 1)[0]))


def _found(check: Check, case: Specimen, doing: str) -> list[str]:
    try:
        return list(check(case))
    except InputError as error:
        return list(error.problems)
    except Exception as error:
        places = [
            f" in `{frame.name}` ({Path(frame.filename).name}, line {frame.lineno})"
            for frame in traceback.extract_tb(error.__traceback__)
            if not any(map(Path(frame.filename).is_relative_to, _NOT_USERS))
        ]
        what = f"{type(error).__name__}: {str(error).strip().rstrip('.')}"
        return [f"{doing}, the model failed{''.join(places[-1:])} with {what}."]
