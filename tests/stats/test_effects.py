"""Effects of conditions and groups, against quadrature and known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fitwm
from fitwm import InputError
from tests.commands.cheap import Items
from tests.inference import quadrature
from tests.inference.toy_models import fit_means

N, ERROR = 24, 0.3 / 4
RNG = np.random.default_rng(5)
LEVEL, SPREAD = 0.3 * RNG.normal(size=(N, 1)), stats.zscore(RNG.normal(size=N))
GROUPS = pd.DataFrame(
    {"participant": [f"{k:03}" for k in range(N)], "age": ["old", "young"] * (N // 2)}
)


def paired(differences):
    return LEVEL + np.outer(differences, [-0.5, 0.5])


@pytest.mark.parametrize("design", [{"vary": {"bias": "cell"}}, {"by": "cell"}], ids=["vary", "by"])
@pytest.mark.parametrize("effect", [0.0, 0.07])
def test_a_paired_contrast_and_its_bayes_factor_agree_with_quadrature(design, effect):
    differences = effect + 0.13 * SPREAD
    table = fitwm.effects(fit_means(paired(differences), **design)).set_index("kind")
    exact = quadrature.hierarchy(differences, ERROR * 2**0.5, 0.4)
    mean, sd = quadrature.coefficient(exact, 0)
    row = table.loc["contrast"]
    assert row["term"] == "cell: 1 - 0"
    assert row[["estimate", "low", "high"]].tolist() == pytest.approx(
        mean + sd * np.r_[0, -1.98, 1.98], abs=0.25 * sd
    )
    _, _, weights, centres, covariances = exact
    at_zero = weights @ stats.norm.pdf(0, centres[:, 0], covariances[:, 0, 0] ** 0.5)
    assert np.log(row["bf10"]) == pytest.approx(
        np.log(stats.norm.pdf(0, 0, 0.4) / at_zero), abs=0.3
    )
    assert table.loc["mean", "estimate"].to_numpy() == pytest.approx(
        paired(differences).mean(axis=0), abs=0.02
    )


def test_an_effect_that_only_one_group_has_is_an_interaction():
    results = fit_means(
        paired(0.3 * (GROUPS["age"] == "old") + 0.1 * SPREAD), vary={"bias": "cell"}
    )
    table = fitwm.effects(results, group="age", wmc=GROUPS).set_index("term")
    interaction = table.loc["cell: 1 - 0 x age: young - old"]
    assert interaction["kind"] == "interaction"
    assert interaction["low"] < -0.3 < interaction["high"] < 0
    assert (
        table.loc["cell: 1 - 0 | age = old", "bf10"]
        > 100
        > 1
        > table.loc["cell: 1 - 0 | age = young", "bf10"]
    )
    assert table.loc["cell: 1 - 0", "estimate"] == pytest.approx(0.15, abs=0.02)
    assert table["kind"].value_counts()[["mean", "contrast", "main effect"]].tolist() == [4, 4, 2]


def test_an_empty_cell_and_a_level_that_one_person_lacks_get_notes():
    means = LEVEL[:10] + np.array([0, 0.2, 0.1]) + ERROR * RNG.normal(size=(10, 3))
    means[0, 1] = np.nan
    trials = fit_means(means, params={"sd": 0.3, "bias": 0}).data
    trials.table["a"], trials.table["b"] = trials.table["cell"] % 2, trials.table["cell"] // 2
    model = fit_means([0]).models["normal"]
    results = fitwm.fit(trials, model, params={"sd": 0.3}, vary={"bias": "a,b"}, progress=False)
    table = fitwm.effects(results).set_index(["kind", "term"]).sort_index()
    assert "nobody has a = 1, b = 1" in table.loc[("mean", "a = 0, b = 0"), "note"]
    assert "1 participant without this cell" in table.loc[("mean", "a = 1, b = 0"), "note"]
    assert "not all there" in table.loc["interaction", "note"].item()
    assert table.loc["main effect", "estimate"].tolist() == pytest.approx([0.2, 0.1], abs=0.07)


def test_a_capacity_can_differ_between_conditions():
    parts = [
        fitwm.simulate(
            Items(), task="colour", n=8, n_trials=80, set_sizes=8, params={"n_items": k}, seed=k
        )
        for k in (2, 4)
    ]
    trials = pd.concat(
        [part.assign(load=name) for part, name in zip(parts, ("dual", "single"), strict=True)]
    )
    results = fitwm.fit(trials, Items(), vary={"n_items": "load"}, jobs=1, progress=False)
    row = fitwm.effects(results).query("kind == 'main effect'").iloc[0]
    assert (row["parameter"], row["scale"]) == ("n_items", "log")
    assert 0 < row["low"] < np.log(2) < row["high"]
    [panel] = fitwm.plots.plot_effects(results).axes
    assert sum(len(line.get_xdata()) == 2 for line in panel.lines) == 8 + 1


def test_a_fit_without_conditions_or_a_population_is_refused():
    with pytest.raises(InputError, match="no conditions"):
        fitwm.effects(fit_means(LEVEL[:6]))
    with pytest.raises(InputError, match="needs 5 people"):
        fitwm.effects(fit_means(paired(SPREAD / 9)[:3], by="cell"))
