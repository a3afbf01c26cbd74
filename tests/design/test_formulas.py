"""From a formula to each trial's value, against least squares; and what is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitwm
from fitwm.design.formula import parse_formula
from fitwm.errors import InputError
from fitwm.inference.person import fit_person
from tests.inference.toy_models import Normal, coded_units, cohort
from tests.stats import known_means

RNG, QUIET = np.random.default_rng(0), {"jobs": 1, "progress": False}
COLUMNS = pd.DataFrame(
    {
        "x": RNG.uniform(1, 5, 120),
        "cue": np.resize(["a", "b", "c"], 120),
        "my angle": RNG.uniform(0, 360, 120),
    }
)
ERRORS = RNG.normal(0.1 * COLUMNS["x"], 0.3)


def trials_with(columns=COLUMNS, errors=(ERRORS,)):
    trials = cohort(*errors)
    return replace(
        trials, table=trials.table.assign(**{c: np.tile(columns[c], len(errors)) for c in columns})
    )


def maximum(formula, trials=None):
    [coded] = coded_units(Normal(), trials or trials_with(), formulas=formula, params={"sd": 0.3})
    return fit_person(coded, {}, True).summary


@pytest.mark.parametrize(
    ("formula", "name", "columns"),
    [
        ("bias ~ x", "bias:x", lambda t: [t.x, 1]),
        ("bias ~ 0 + x", "bias:x", lambda t: [t.x]),
        (
            "bias ~ log(x) + cue",
            "bias:log(x)",
            lambda t: [np.log(t.x), t.cue == "a", t.cue == "b", 1],
        ),
        (
            "bias ~ x * cue",
            "bias:x[b]",
            lambda t: [(t.cue == c) * x for x in (t.x, 1) for c in "bac"],
        ),
        ("bias ~ poly(x, 2)", None, lambda t: [t.x, t.x**2, 1]),
        (
            "bias ~ sin(`my angle`)",
            "bias:sin(my angle)",
            lambda t: [np.sin(np.radians(t["my angle"])), 1],
        ),
        (
            "bias ~ previous(x)",
            "bias:previous(x)",
            lambda t: [t.x.shift().fillna(t.x[:-1].mean()), 1],
        ),
    ],
)
def test_a_formula_has_the_maximum_of_least_squares(formula, name, columns):
    matrix = np.column_stack(np.broadcast_arrays(*columns(COLUMNS))).astype(float)
    slopes, [squares], *_ = np.linalg.lstsq(matrix, ERRORS)
    found = maximum(formula)
    assert found["log_lik"] == pytest.approx(
        -squares / 0.18 - 120 * np.log(0.3 * np.sqrt(2 * np.pi)), abs=1e-3
    )
    assert found["n_params"] == len(slopes)
    assert name is None or found[name] == pytest.approx(slopes[0], abs=2e-3)


@given(st.lists(st.text('ab,"[]:0 ', min_size=1, max_size=4), min_size=3, max_size=3, unique=True))
def test_cells_keep_their_identity_whatever_they_are_called(names):
    columns = pd.DataFrame(
        {"one": np.resize(names, 120), "other": np.resize(np.repeat(names, 3), 120)}
    )
    found = maximum("bias ~ one * other", trials_with(columns))
    cells = sorted(value for name, value in found.items() if name.startswith("bias["))
    assert cells == pytest.approx(
        sorted(pd.Series(ERRORS).groupby(np.arange(120) % 9).mean()), abs=1e-3
    )


@given(st.text("x~+*():|`_.1 '", max_size=12))
def test_any_text_is_parsed_or_refused(text):
    try:
        assert parse_formula(f"bias ~ {text}").parameter == "bias"
    except InputError as error:
        assert "formula" in str(error) or "In " in str(error)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bias ~ eval('1')", "no meaning here"),
        ("bias ~ y", "no column 'y'"),
        ("bias ~ error", "that it predicts"),
        ("bias ~ C(x)", "has 120 levels"),
        ("bias ~ log(x - 3)", "no value in rows"),
        ("bias ~ log(cue)", "needs numbers"),
        ("sd ~ x", "run once for each of its values"),
    ],
)
def test_a_formula_that_cannot_be_fitted_is_refused_with_the_reason(formula, message):
    with pytest.raises(InputError, match=message):
        coded_units(Normal(), trials_with(), formulas=formula)


def test_a_learner_refuses_a_change_within_a_problem_unless_it_is_in_the_response():
    trials = fitwm.simulate("alcove", task="shj", n=1, types=1, blocks=3)
    with pytest.raises(InputError, match="within a learning problem"):
        fitwm.fit(trials, "particle_filter", formulas="leaf_prior ~ block", **QUIET)
    assert "lapse:block" in fitwm.fit(trials, "ideal_bayes", formulas="lapse ~ block", **QUIET).fits


@pytest.mark.parametrize("options", [{}, {"vary": {"sd": "cue"}}, {"by": "cue"}])
def test_a_model_of_serial_dependence_always_sees_the_whole_table(options):
    class Serial(Normal):
        def log_p(self, data, values):
            return super().log_p(data - values["bias"] * np.r_[0, data[:-1]], values | {"bias": 0})

    errors = np.random.default_rng(1).normal(0, 0.3, 900)
    for trial in range(1, 900):
        errors[trial] += 0.5 * errors[trial - 1]
    trials = trials_with(pd.DataFrame({"cue": RNG.choice(["a", "b", "c"], 900)}), [errors])
    assert fitwm.fit(trials, Serial(), **options, **QUIET).fits["bias"].mean() == pytest.approx(
        0.5, abs=0.06
    )


@pytest.mark.slow
def test_the_evidence_favours_a_real_effect_in_highly_correlated_conditions_and_no_other():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        level = rng.normal(0, 0.3, (24, 1)) + rng.normal(0, known_means.ERROR, (24, 2))
        for effect in 0.0, 0.12:
            means = level - level.mean(axis=0) + [0, effect]
            fits = [known_means.fit_means(means, formula) for formula in ("bias ~ C(cell)", None)]
            more, fewer = (fit.comparison["log_evidence"].item() for fit in fits)
            assert (more > fewer + 1) if effect else (more < fewer - 1)


@pytest.mark.slow
def test_random_effects_on_shares_of_the_evidence_name_the_model_that_everyone_follows():
    rng = np.random.default_rng(0)
    level = rng.normal(0, 0.3, (24, 1)) + rng.normal(0, known_means.ERROR, (24, 2))
    for effect, best in (0.0, "none"), (0.2, "effect"):
        means = level - level.mean(axis=0) + [0, effect]
        fits = [
            known_means.fit_means(means, f, label=n)
            for n, f in {"effect": "bias ~ C(cell)", "none": None}.items()
        ]
        table = fitwm.compare(*fits).set_index("label")
        assert table["exceedance"].idxmax() == best
        assert table["protected_exceedance"].drop(best).item() < 0.5


def test_predictions_split_by_a_column_of_numbers_come_in_bands():
    results = fitwm.fit(
        trials_with(errors=[ERRORS, ERRORS + 0.1]), Normal(), formulas="bias ~ x", **QUIET
    )
    table = fitwm.predict(results, split="x", statistic="error")
    assert table["condition"].str.contains(" to ").all() and table["condition"].nunique() == 3 * 4
    assert table["predicted"][3] > table["predicted"][0] + 0.1
