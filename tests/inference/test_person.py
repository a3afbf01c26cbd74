from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

import fitwm
from fitwm.design.specification import specify
from fitwm.design.units import keep_participants
from fitwm.inference.evidence.held_out import score_held_out
from fitwm.inference.gaussian import Gaussian
from fitwm.inference.likelihood import Likelihood, Stream
from fitwm.inference.maximum.profile import estimate_capacity
from fitwm.inference.maximum.scoring import average
from fitwm.inference.maximum.sharing import fit_shared
from fitwm.inference.maximum.surface import Surface
from fitwm.inference.person import fit_person
from fitwm.models.parameters import defaults
from fitwm.models.registry import get_model
from fitwm.tasks.designs import design
from fitwm.tasks.reading.read import read_trials
from fitwm.tasks.registry import TASKS
from fitwm.tasks.trials import Reading, Trials
from tests.commands.cheap import Items
from tests.inference.toy_models import Averaged, Collapsing, Normal, Plain, coded_units, cohort
from tests.models.category import oracles

ERRORS = np.random.default_rng(0).normal(0.1, 0.25, 200)


def fit(model, trials, **options):
    return fit_person(coded_units(model, trials, **options)[0], {}, True)


def shared_fits(model, trials, **options):
    return fitwm.fit(trials, model, jobs=1, progress=False, **options).fits


def learner(model, task, **values):
    rng, model = np.random.default_rng(1), get_model(model)
    table = design(task, rng).assign(participant="p", row=lambda table: np.arange(len(table)))
    values = defaults(model.parameters) | values
    table["response"] = model.simulate(model.prepare(table), values, rng)
    return Trials("category", table, Reading("simulated"))


@given(st.floats(-0.8, 0.8), st.floats(0.05, 1), st.integers(0, 99))
def test_a_smooth_fit_finds_the_closed_form_maximum(bias, sd, seed):
    errors = bias + sd * np.random.default_rng(seed).normal(size=400)
    summary = fit(Normal(), cohort(errors)).summary
    assert (summary["bias"], summary["sd"]) == pytest.approx(norm.fit(errors), abs=1e-3)
    assert summary["log_lik"] == pytest.approx(norm.logpdf(errors, *norm.fit(errors)).sum())
    assert summary["bic"] == pytest.approx(2 * np.log(400) - 2 * summary["log_lik"])


def test_with_every_parameter_fixed_the_fit_is_the_likelihood():
    errors = np.r_[np.nan, ERRORS]
    result = fit(Normal(), cohort(errors), params={"bias": 0, "sd": 0.3})
    log_lik = norm.logpdf(ERRORS, 0, 0.3).sum()
    assert (result.summary["n_params"], result.summary["n_trials"]) == (0, 200)
    assert result.summary["aic"] == result.summary["bic"] == pytest.approx(-2 * log_lik)
    assert list(result.trials["position"]) == list(range(1, 201))


@pytest.mark.parametrize("name", ["bias", "sd"])
def test_a_varied_parameter_is_fitted_for_each_level(name):
    other = {"bias": {"sd": 0.3}, "sd": {"bias": 0}}[name]
    summary = fit(Normal(), cohort(ERRORS), vary={name: "half"}, params=other).summary
    for level, errors in zip(("early", "late"), np.split(ERRORS, 2), strict=True):
        expected = errors.mean() if name == "bias" else np.sqrt(np.mean(errors**2))
        assert summary[f"{name}[{level}]"] == pytest.approx(expected, abs=1e-3)
    assert summary["n_params"] == 2


def test_an_estimate_at_a_bound_is_flagged():
    summary = fit(Normal(), cohort(ERRORS), params={"sd": (0.5, 1)}).summary
    assert (summary["sd"], summary["flags"]) == (0.5, "at_bound:sd")
    shared = shared_fits(Normal(), cohort(ERRORS, ERRORS), params={"sd": (0.5, 1)}, share="sd")
    assert list(shared["flags"]) == ["at_bound:sd"] * 2


def test_a_simulated_profile_matches_the_exact_one():
    result = fit(Averaged(), cohort(ERRORS))
    exact = [Averaged.exact(ERRORS, n, ERRORS.mean()).sum() for n in result.profile["capacity"]]
    gaps = (result.profile["log_lik"] - exact).abs()
    assert (gaps < 0.2 + 4 * result.profile["log_lik_se"]).all()
    assert result.summary["log_lik"] == pytest.approx(max(exact), abs=0.8)
    assert result.trials["log_p"].sum() == pytest.approx(result.summary["log_lik"])
    assert result.summary["capacity_low"] <= 4 <= result.summary["capacity_high"]
    assert result.summary["n_params"] == 2


def test_a_rung_whose_small_runs_collapse_is_given_larger_ones():
    profile = fit(Collapsing(), cohort(ERRORS), params={"bias": 0.1}).profile.set_index("capacity")
    assert profile.loc[4, "log_lik"] == pytest.approx(Averaged.exact(ERRORS, 4, 0.1).sum())


def test_a_fit_depends_on_the_seed_but_not_on_row_numbers_or_global_state():
    trials, state = cohort(ERRORS), np.random.get_state()[1].copy()  # noqa: NPY002
    moved = replace(trials, table=trials.table.assign(row=trials.table["row"] + 50))
    first, again, other = (
        fit(Averaged(), data, params={"n": 4}, seed=seed).summary["log_lik"]
        for data, seed in [(trials, 1), (moved, 1), (trials, 2)]
    )
    assert first == again != other
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_a_shared_parameter_takes_the_joint_maximum():
    samples = [ERRORS, 2 * ERRORS[:80] + 0.2, ERRORS[50:] - 0.3]
    fits = shared_fits(Normal(), cohort(*samples), share="bias")
    joint = minimize_scalar(lambda b: sum(len(e) * np.log(np.mean((e - b) ** 2)) for e in samples))
    assert list(fits["bias"]) == pytest.approx([joint.x] * 3, abs=1e-3)
    assert list(fits["n_params"]) == list(fits["n_shared"]) == [1, 1, 1]


@pytest.mark.slow
def test_a_simulated_model_can_share_its_capacity_and_its_other_parameters():
    rng = np.random.default_rng(2)
    samples = [Averaged().simulate(ERRORS, {"n": 2, "bias": 0.2}, rng) for _ in range(3)]
    fits = shared_fits(Averaged(), cohort(*samples), share=["bias", "n"])
    assert list(fits["n"]) == [2, 2, 2]
    assert list(fits["bias"]) == pytest.approx([np.mean(samples)] * 3, abs=0.02)
    assert (list(fits["n_params"]), list(fits["n_shared"])) == ([0] * 3, [2] * 3)


def test_a_person_whose_fit_fails_does_not_pull_a_shared_value_toward_failure():
    class Fragile(Normal):
        def log_p(self, data, values):
            if len(data) == 80 and np.any(values["bias"] > 0.25):
                raise ArithmeticError("too large")
            return super().log_p(data, values)

    samples = [ERRORS + 0.1, 3 * ERRORS[:80] - 0.1, ERRORS[50:] + 0.1]
    units = coded_units(Fragile(), cohort(*samples), share="bias")
    found = fit_shared(units, {"bias": 0.0}, lambda task, jobs: [task(*job) for job in jobs])
    joint = minimize_scalar(lambda b: sum(len(e) * np.log(np.mean((e - b) ** 2)) for e in samples))
    assert found["bias"] == pytest.approx(joint.x, abs=1e-3)


@pytest.mark.parametrize("model", [Normal(), Plain()], ids=["batched", "plain"])
def test_the_posterior_and_evidence_of_a_mean_are_the_conjugate_ones(model):
    errors, prior_sd = ERRORS[:12], model.parameters[0].axis.sd
    result = fit(model, cohort(errors), params={"sd": 0.3})
    sd = (12 / 0.09 + prior_sd**-2) ** -0.5
    mean = errors.sum() / 0.09 * sd**2
    assert result.own["bias"][:3] == pytest.approx(mean + sd * np.r_[0, -1.96, 1.96], abs=0.25 * sd)
    exact = multivariate_normal.logpdf(errors, np.zeros(12), 0.09 * np.eye(12) + prior_sd**2)
    assert result.alone.log_evidence == pytest.approx(exact, abs=0.05)


def test_a_model_is_given_many_draws_at_once_only_if_that_changes_nothing():
    class Mixing(Plain):
        def log_p(self, data, values):
            return super().log_p(data, values | {"bias": np.mean(values["bias"])})

    class Branching(Plain):
        def log_p(self, data, values):
            return super().log_p(data, values | {"sd": max(values["sd"], 0.01)})

    x = np.random.default_rng(0).normal(size=(5, 2))
    plain, *others = (
        Likelihood(*coded_units(m(), cohort(ERRORS))) for m in (Plain, Mixing, Branching)
    )
    assert [one.is_batched for one in (plain, *others)] == [True, False, False]
    for other in others:
        assert other.log_p(x) == pytest.approx(plain.log_p(x))


def test_a_simulated_likelihood_gives_the_posterior_of_the_exact_one():
    errors, (size, bias) = ERRORS[:60], (p.axis for p in Averaged.parameters)
    x, y = np.linspace(-5, 8, 400)[:, None], np.linspace(-0.3, 0.5, 200)
    log_lik = Averaged.exact(errors[:, None, None], size.value(x), y).sum(axis=0)
    joint = np.exp(log_lik) * norm.pdf(x, size.mean, size.sd) * norm.pdf(y, bias.mean, bias.sd)
    result = fit(Averaged(), cohort(errors), effort=3)
    block = result.alone
    exact = np.log(joint.sum() * (x[1, 0] - x[0, 0]) * (y[1] - y[0]))
    assert block.log_evidence == pytest.approx(exact, abs=4 * block.variance**0.5)
    assert block.variance < 0.01
    assert result.own["bias"][0] == pytest.approx((joint * y).sum() / joint.sum(), abs=0.008)
    assert np.log(result.own["n"][0]) == pytest.approx(
        (joint * size.clipped(x)).sum() / joint.sum(), abs=0.15
    )


@pytest.mark.slow
def test_the_filters_evidence_is_that_of_the_hidden_markov_model():
    trials = learner("single_particle", "shj", determinism=2.0, lapse=0.1)
    trials = replace(trials, table=trials.table.query("type == 2").head(64).reset_index(drop=True))
    [spec] = specify("single_particle", trials, params={"leaf_prior": 1})
    z, weights = np.polynomial.hermite_e.hermegauss(41)
    determinism, lapse = np.meshgrid(
        *(axis.natural(axis.mean + axis.sd * z) for axis in spec.axes.values())
    )
    table = trials.table.astype(
        {name: int for name in ("feature_1", "feature_2", "feature_3", "category")}
    )
    stimuli = table.filter(like="feature_").to_numpy()
    log_p = oracles.single_particle_log_p(
        stimuli, table["category"], table["response"], determinism, lapse
    )
    exact = logsumexp(log_p.sum(axis=-1), b=np.outer(weights, weights) / (2 * np.pi))
    assert fit(
        "single_particle", trials, params={"leaf_prior": 1}
    ).alone.log_evidence == pytest.approx(exact, abs=0.25)


def test_a_simulated_fit_finds_its_modes_with_optuna(monkeypatch):
    studies, create = [], optuna.create_study
    monkeypatch.setattr(
        optuna, "create_study", lambda **o: studies.append(create(**o)) or studies[-1]
    )
    fit(Averaged(), cohort(ERRORS[:30]))
    assert studies[0].best_params["1"] == pytest.approx(ERRORS[:30].mean(), abs=0.3)


def test_a_fit_that_falls_short_of_draws_is_flagged():
    class Wild(Averaged):
        def run(self, data, values, rng, effort):
            log_p = self.exact(data, values["n"], values["bias"]) + rng.normal(0, 3, len(data))
            return lambda values: log_p

    assert (
        "few_draws"
        in fit(Wild(), cohort(ERRORS[:20]), params={"n": 2}, effort=0.2).summary["flags"]
    )


def test_an_impossible_rung_does_not_fail_the_fit():
    class Gapped(Items):
        def log_p(self, data, values):
            return super().log_p(data, values) - (np.inf if values["n_items"] == 1 else 0)

    trials = read_trials(fitwm.simulate(Items(), task="colour", n=1, n_trials=200))
    result = fit(Gapped(), trials)
    assert result.profile["log_lik"].iloc[0] == -np.inf
    assert result.summary["n_items"] == 3
    assert result.summary["capacity_mean"] == pytest.approx(
        fit(Items(), trials).summary["capacity_mean"]
    )


def test_held_out_trials_are_scored_by_the_posterior_predictive():
    errors = ERRORS[:24]
    results = fitwm.fit(cohort(errors), Normal(), params={"sd": 0.3}, folds=3, progress=False)
    [coded] = coded_units(Normal(), cohort(errors))
    folds = coded.spec.task.folds(coded.table, 3, Likelihood(coded).rng(Stream.FOLDS))

    def evidence(own):
        return multivariate_normal.logpdf(own, 0 * own, 0.09 * np.eye(len(own)) + 0.4**2)

    assert [held.sum() for held in folds] == [8] * 3
    for held in folds:
        expected = evidence(errors) - evidence(errors[~held])
        assert results.trials["cv_log_p"][held].sum() == pytest.approx(expected, abs=0.06)
    assert results.fits["cv_log_lik"].item() < results.fits["log_lik"].item()


def test_a_cell_that_is_held_out_is_predicted_from_the_cells_that_it_goes_with():
    errors, prior = 0.4 + ERRORS[:16], 0.16 * np.array([[1, 0.95], [0.95, 1]])
    [coded] = coded_units(Normal(), cohort(errors), vary={"bias": "half"}, params={"sd": 0.3})
    start, late = np.random.default_rng(0).normal(0.5, 0.1, (200, 2)), np.arange(16) >= 8
    score = score_held_out(coded, start, Gaussian(np.zeros(2), prior), [late])
    covariance = np.kron(prior, np.ones((8, 8))) + 0.09 * np.eye(16)
    both, early = (
        multivariate_normal.logpdf(errors[:n], None, covariance[:n, :n]) for n in (16, 8)
    )
    assert np.nansum(score.log_p) == pytest.approx(both - early, abs=0.1)


def test_a_level_that_is_wholly_held_out_is_not_scored_at_its_default():
    trials = learner("ideal_bayes", "shj", determinism=8.0, lapse=0.2)
    options = {"params": {"leaf_prior": 1, "lapse": 0.2, "repetition": 0}, "progress": False}
    at_default = fitwm.fit(
        trials, "ideal_bayes", **options | {"params": options["params"] | {"determinism": 1}}
    )
    varied = fitwm.fit(trials, "ideal_bayes", vary={"determinism": "problem"}, folds=6, **options)
    assert varied.fits["cv_log_lik"].item() > at_default.fits["log_lik"].item() + 5
    assert varied.fits["cv_log_lik"].item() == pytest.approx(
        varied.posteriors["log_evidence"].item(), abs=0.3
    )


def test_learning_holds_out_whole_problems_or_else_the_later_trials():
    trials = learner("ideal_bayes", "shj", lapse=0.2)
    for held in TASKS["category"].folds(trials.table, 3, None):
        assert sorted(trials.table[held].groupby("problem").size()) == [192, 192]
    one = replace(trials, table=trials.table.head(192))
    held_out = fitwm.fit(one, "ideal_bayes", cv=True, progress=False).trials["cv_log_p"]
    assert list(held_out.notna()) == [False] * 96 + [True] * 96


@pytest.mark.slow
def test_alcove_reaches_its_higher_peak_for_one_awkward_person(public_data):
    trials = keep_participants(read_trials("lewandowsky2011"), ["288"])
    assert fit("alcove", trials, params={"repetition": 0}).summary["log_lik"] > -448.43


@pytest.mark.slow
@pytest.mark.parametrize(
    ("person", "lower_peak", "peak"), [("21", -417, -410), ("201", -203, -189)]
)
def test_the_filter_does_not_settle_on_a_lower_peak(public_data, person, lower_peak, peak):
    [coded] = coded_units(
        "forgetful_filter", keep_participants(read_trials("lewandowsky2011"), [person])
    )
    assert fit_person(coded, {}, False).summary["log_lik"] > peak - (peak - lower_peak) / 2


@pytest.mark.slow
def test_the_filter_recovers_one_particle_with_all_else_free():
    trials = learner("single_particle", "shj", determinism=3.0, lapse=0.05, leaf_prior=0.5)
    result = fit("particle_filter", trials, ladder=[1, 4, 16], effort=0.5)
    for name, truth in {
        "n_particles": 1,
        "determinism": 3,
        "lapse": 0.05,
        "leaf_prior": 0.5,
    }.items():
        assert result.own[name][1] <= truth <= result.own[name][2]
    assert (result.summary["capacity_low"], result.summary["n_params"]) == (1, 4)
    # Fifty effective draws cannot place a 2.5% tail. The prior has 18% on the top rung.
    assert (result.alone.draws[:, 0] > np.log(15.5)).mean() < 0.09
    assert result.own["n_particles"][0] < 4
    assert result.summary["lapse"] == pytest.approx(0.05, abs=0.04)


@pytest.mark.parametrize("peak", [[0.6, 0.3, 0.5], [0.6, 0.3, -0.1]])
def test_the_surface_finds_the_top_of_a_noisy_ridge(peak):
    rng, ridge = np.random.default_rng(3), np.array([[40, 35, 0], [0, 8, 0], [0, 0, 20]])

    def height(points):
        return -np.sum(((points - peak) @ ridge.T) ** 2, axis=-1) / 2

    top = np.clip(peak, 0, 1)
    points = np.clip(top + 1.5 * rng.normal(size=(300, 3)) @ np.linalg.inv(ridge).T, 0, 1)
    surface = Surface(points, height(points) + rng.normal(size=300), np.ones(300))
    assert height(surface.climb(points[:1], 3)[0]) > height(top) - 0.3


@pytest.mark.parametrize("sequential", [False, True])
def test_pooling_is_unbiased_and_its_error_is_calibrated(sequential):
    # Each trial's estimate is log-normal with mean 1, so the true log-likelihood is 0.
    rng, sd, kept = np.random.default_rng(4), 0.1, np.ones(90, bool)
    scores = [
        average(rng.normal(-(sd**2) / 2, sd, (8, 90)), np.array([30, 60]), sequential, kept)
        for _ in range(1500)
    ]
    log_liks, errors = np.array([(score.log_lik, score.se) for score in scores]).T
    assert log_liks.mean() == pytest.approx(0, abs=0.03)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(log_liks.std(), rel=0.1)


def test_a_flat_profile_returns_the_prior_and_a_peaked_one_its_peak():
    ladder, no_error = [1, 2, 4, 8, 16], np.zeros(5)
    assert estimate_capacity(ladder, np.zeros(5), no_error) == pytest.approx((4, 1, 16))
    peaked = -6 * np.log2(np.array(ladder) / 4) ** 2
    assert estimate_capacity(ladder, peaked, no_error) == pytest.approx((4, 3, 5))


@given(st.lists(st.floats(-30, 0), min_size=5, max_size=5))
def test_a_capacity_lies_within_its_own_interval(log_lik):
    mean, low, high = estimate_capacity([1, 2, 3, 4, 8], np.array(log_lik), np.zeros(5))
    assert low <= mean <= high


def test_people_at_chance_are_flagged():
    rng = np.random.default_rng(5)
    labels = pd.DataFrame({"category": rng.integers(2, size=200), "problem": "1"})
    assert TASKS["category"].flags(labels.assign(response=labels["category"])) == []
    assert TASKS["category"].flags(labels.assign(response=1)) == [
        "constant_response",
        "at_chance",
    ]
    assert TASKS["colour"].flags(cohort(rng.uniform(-np.pi, np.pi, 200)).table) == ["at_chance"]
