"""Checks that a model gives numbers, and that what it claims about its code is true.

Each check yields the faults that it finds.
"""

import pickle
from collections.abc import Iterator

import cloudpickle
import numpy as np
import pandas as pd

from fitwm.models.checking.specimen import Specimen
from fitwm.models.contract import ExactModel, Floats, SimulatedModel


def outcomes_are_possible(case: Specimen) -> Iterator[str]:
    [outcomes] = case.simulate(case.table, 1)
    if case.task.answer_key:
        wanted = f"a response's code, from 0 to {case.n_options - 1}"
        is_wrong = ~np.isin(outcomes, range(case.n_options))
    else:
        wanted, is_wrong = "an error from -pi to pi", ~(np.abs(outcomes) <= np.pi + 1e-6)
    for row in np.flatnonzero(is_wrong)[:1]:
        trial = case.describe(case.table, row)
        yield f"`simulate` gave {outcomes[row]:.3g} on {trial}. It must give {wanted}."


def likelihood_is_a_number(case: Specimen) -> Iterator[str]:
    """At a bound, a response may have no chance."""
    scores = case.log_p()
    for row in np.flatnonzero(~np.isfinite(scores))[:1]:
        yield (
            f"The log-likelihood is {_word(scores[row])} on {case.describe(case.table, row)}, for "
            "a response that the model itself simulated at its default values."
        )
        return
    for parameter in case.free:
        for bound in parameter.axis.low, parameter.axis.high:
            scores = case.log_p(values={**case.values, parameter.name: bound})
            for row in np.flatnonzero(~(scores < np.inf))[:1]:
                yield (
                    f"The log-likelihood is {_word(scores[row])} on "
                    f"{case.describe(case.table, row)} when {parameter.name} is {bound:g}. Mend "
                    "that case, or narrow the bounds."
                )


def time_outs_score_nothing(case: Specimen) -> Iterator[str]:
    is_late = np.arange(len(case.table)) % 5 == 0
    scores = case.log_p(case.answered(case.table[case.task.outcome].mask(is_late)))
    if (scores[is_late] != 0).any():
        yield f"A time-out, whose `{case.task.outcome}` is NaN, must have a log-likelihood of 0."
    elif np.isnan(scores).any():
        yield "After a time-out, the log-likelihood of a later trial is NaN."


def it_repeats_itself(case: Specimen) -> Iterator[str]:
    remedy = "Keep no state between calls, and take all random numbers from `rng`."
    model, data = case.model, case.model.prepare(case.table.copy())
    if isinstance(model, ExactModel):
        first, second = (np.copy(model.log_p(data, case.values)) for _ in range(2))
    else:
        first, second = case.log_p(), case.log_p()
    if _differ(first, second):
        yield f"The same call gave two different likelihoods. {remedy}"
    if _differ(case.simulate(case.table, 1), case.simulate(case.table, 1)):
        yield f"`simulate` gave different responses from the same seed. {remedy}"


def it_reaches_workers(case: Specimen) -> Iterator[str]:
    try:
        pickle.loads(cloudpickle.dumps(case.model))
    except (pickle.PickleError, TypeError) as error:
        yield f"The model cannot be sent to another process: {error}."


def trials_are_independent(case: Specimen) -> Iterator[str]:
    """A simulated model's other trials may change its random numbers, so it is not checked."""
    if not (case.model.independent_trials and case.is_exact):
        return
    column, whole = case.task.sequence, case.log_p()
    parts = pd.factorize(case.table[column])[0] if column else np.arange(len(whole)) % 2
    for rows in map(np.flatnonzero, parts == np.unique(parts)[:, None]):
        if _differ(case.log_p(case.table.iloc[rows].reset_index(drop=True)), whole[rows]):
            yield (
                "A trial's likelihood changes when others are left out, so `independent_trials` "
                "must be False."
            )
            return


def values_act_by_trial(case: Specimen) -> Iterator[str]:
    """In a sequence, a value rightly bears on later trials, through what the response reveals."""
    rows, usual = np.arange(len(case.table)), case.log_p()
    is_moved = rows >= 0 if case.task.sequence else rows % 2 == 1
    for name in (p.name for p in case.model.parameters if p.per_trial and p.bounds):
        moved = case.moved({name: 0.5})
        mixed = {**moved, name: np.where(is_moved, moved[name], case.values[name])}
        if _differ(case.log_p(values=mixed), np.where(is_moved, case.log_p(values=moved), usual)):
            yield f"A trial's value of {name} acts on other trials, so `per_trial` must be False."


def batches_score_each_draw(case: Specimen) -> Iterator[str]:
    model, steps = case.model, np.array([[-0.5], [0.0], [0.7]])
    if not (isinstance(model, ExactModel) and model.batched):
        return
    names = [parameter.name for parameter in model.parameters if parameter.bounds]
    for chosen in [names, *([name] for name in names)]:
        each = [case.log_p(values=case.moved(dict.fromkeys(chosen, s))) for s in steps[:, 0]]
        together = model.log_p(model.prepare(case.table), case.moved(dict.fromkeys(chosen, steps)))
        if _differ(np.broadcast_to(together, np.shape(each)), np.array(each)):
            yield (
                f"With a column of values for {', '.join(chosen)}, `log_p` does not give each "
                "one's own likelihood, so `batched` must be False."
            )
            return


def readouts_need_no_new_run(case: Specimen) -> Iterator[str]:
    model = case.model
    if not isinstance(model, SimulatedModel):
        return
    data, readouts = model.prepare(case.table), model.readout_parameters(case.values)
    kept = model.run(data, case.values, np.random.default_rng(0), 1.0)
    for name in (p.name for p in model.parameters if p.bounds and p.name in readouts):
        moved = case.moved({name: 0.5})
        if _differ(kept(moved), model.run(data, moved, np.random.default_rng(0), 1.0)(moved)):
            yield (
                f"The function that `run` returns does not follow a new value of {name}, so that "
                "must not be among the `readout_parameters`."
            )


def _differ(a: Floats, b: Floats) -> bool:
    return not np.allclose(a, b, rtol=1e-4, atol=1e-4, equal_nan=True)


def _word(number: float) -> str:
    return "NaN" if np.isnan(number) else f"{number:+}"
