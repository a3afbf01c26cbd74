"""The emulator against the likelihood that it stands for, and its safeguards one by one."""

import numpy as np
import pytest
from scipy import stats

import fitwm
from fitwm.design.design import lay_out
from fitwm.design.layout import Layout
from fitwm.design.specification import specify
from fitwm.design.units import split_into_units
from fitwm.inference import population
from fitwm.inference.emulator import learning
from fitwm.inference.emulator.emulator import Emulated, gaps
from fitwm.inference.emulator.evaluations import evaluate
from fitwm.inference.emulator.learning import Learning
from fitwm.inference.likelihood import Likelihood
from fitwm.report.page.findings import findings
from tests.inference.hidden_markov import beside_the_hidden_markov_model
from tests.inference.toy_models import Averaged, Normal, coded_units, cohort, fit_means

MEANS = np.linspace(-0.1, 0.5, 8)


class Costly(Normal):
    is_costly = True


class Noisy(Averaged):
    """The exact likelihood, times noise of mean 1 whose log is too low by 0.4 in a half run."""

    parameters = (Averaged.parameters[1],)

    def likelihood_kind(self, values):
        return "sequential"

    def run(self, data, values, rng, effort):
        log_p = stats.norm.logpdf(data, values["bias"], 0.3)
        log_p[0] += rng.normal(-0.4, 0.8**0.5)
        return lambda values: log_p


@pytest.fixture(scope="module")
def learned():
    """Forty people, with a standard error of .075 round .1, and draws from their posteriors."""
    rng, trials = (
        np.random.default_rng(0),
        cohort(*[0.1 + 0.3 * stats.norm.ppf(np.arange(0.5, 16) / 16)] * 40),
    )
    [spec] = specify(Costly(), trials, params={"sd": 0.3})
    design = lay_out(spec, trials, [], {unit.key for unit in split_into_units(trials, [])})
    seen = [
        evaluate(Likelihood(design.coded(u)), rng.normal(0.1, 0.15, (60, 1)), rng, 1)
        for u in design.units
    ]
    found = Learning(Layout([design]), design, seen, population.in_turn, rng)
    found.fit(300)
    return found, rng.normal(0.1, 0.075, (32, 40, 1))


def test_it_gives_the_likelihood_and_its_slopes(learned):
    cohort, x = learned
    heights, slopes = cohort.with_slopes(x)
    assert heights - cohort(0.1 + 0 * x) == pytest.approx(
        -(((x[..., 0] - 0.1) / 0.075) ** 2) / 2, abs=0.15
    )
    assert slopes == pytest.approx(-(x - 0.1) / 0.075**2, abs=4)


@pytest.mark.parametrize("safeguard", ["covariance", "seen", "ceiling"])
def test_it_is_marked_down_where_it_is_unsure_or_far_from_or_above_what_it_saw(learned, safeguard):
    emulator, middle = learned[0].emulator, np.zeros((40, 1, 1), np.float32)
    own = emulator.regressions
    changed = {
        "covariance": own.covariance * 1e6,
        "seen": own.seen + 20,
        "ceiling": own.ceiling - 5,
    }
    wary = emulator._replace(regressions=own._replace(**{safeguard: changed[safeguard]}))
    assert (wary(middle)[0] < emulator(middle)[0] - 3).all()


def test_it_looks_further_for_new_places_than_it_is_trusted(learned):
    cohort, beyond = learned[0], np.full((1, 40, 1), 0.9)
    assert (cohort.hopeful()(beyond) > cohort(beyond) + 3).all()


@pytest.mark.slow
def test_noisy_runs_that_disagree_do_not_pull_it_down():
    rng, trials = np.random.default_rng(0), cohort(*[np.linspace(-0.4, 0.4, 16)] * 20)
    [spec] = specify(Noisy(), trials)
    design = lay_out(spec, trials, [], {unit.key for unit in split_into_units(trials, [])})
    places = rng.normal(0, 0.1, (250, 1))
    seen = [evaluate(Likelihood(design.coded(u)), places, rng, 1) for u in design.units]
    found = Learning(Layout([design]), design, seen, population.in_turn, rng)
    found.fit(300)
    exact = stats.norm.logpdf(np.linspace(-0.4, 0.4, 16), places[:50], 0.3).sum(axis=1)
    believed = found(np.tile(places[:50, None], (1, 20, 1))).mean(axis=1)
    assert (believed - exact).mean() == pytest.approx(0, abs=0.05)


def test_a_part_with_one_chunk_teaches_the_network_as_much_as_one_with_six():
    chunks = np.zeros((1, 5, 6))
    chunks[0, :, 2] = range(5)
    targets, n_used = learning._targets(chunks, 1e-9 + chunks.any(axis=1, keepdims=True))
    assert n_used == 1
    assert targets[0] == pytest.approx(np.tile(np.arange(5.0)[:, None], 6), abs=1e-6)


def test_gaps_are_the_distances_to_the_nearest_evaluation():
    places, seen = np.random.default_rng(0).normal(size=(2, 3, 50, 4)).astype(np.float32)
    expected = np.linalg.norm(places[:, :, None] - seen[:, None], axis=3).min(axis=2)
    assert gaps(places, np.ascontiguousarray(seen.mT)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("error", "n_missed", "trends"),
    [
        (lambda z: 0 * z, 0, []),
        (lambda z: 0.1 * z, 0, ["bias"]),
        (lambda z: 0.1 * z**2, 0, ["bias"]),
        (lambda z: 1.5 * (np.arange(40) == 7) + 0 * z, 1, []),
        (lambda z: 1.2 * (np.arange(40) == 7) * np.cos(40 * z), 1, []),
    ],
)
def test_the_check_finds_one_persons_error_and_a_small_one_in_everyone(
    learned, monkeypatch, error, n_missed, trends
):
    (cohort, x), honest = learned, Emulated.__call__
    monkeypatch.setattr(
        Emulated, "__call__", lambda self, x: honest(self, x) + error((x[..., 0] - 0.1) / 0.075)
    )
    check = cohort.check(x)
    assert (check.is_missed.sum(), check.trends) == (n_missed, trends)
    assert check.miss == pytest.approx(-error((x[..., 0] - 0.1) / 0.075).mean(axis=0), abs=0.05)


def test_a_second_check_evaluates_only_those_who_were_mended_or_have_moved(learned, monkeypatch):
    (cohort, x), tasks = learned, []
    first, sizes = cohort.check(x), np.array([len(own.x) for own in cohort.seen])
    cohort.learn_from_check(np.arange(40) == 7)
    monkeypatch.setattr(
        cohort, "map_tasks", lambda f, own: tasks.extend(own) or population.in_turn(f, own)
    )
    second = cohort.check(x + 0.1 * (np.arange(40) == 9)[:, None])
    assert [task[0] for task in tasks] == [cohort.units[7], cohort.units[9]]
    assert np.flatnonzero([len(own.x) for own in cohort.seen] - sizes).tolist() == [7, 9]
    assert second.miss == pytest.approx(first.miss, abs=0.1)


@pytest.mark.parametrize(("model", "values"), [(Noisy(), {}), (Averaged(), {"n": 1})])
def test_two_half_runs_undo_the_bias_of_a_log(model, values):
    errors = np.random.default_rng(0).normal(0, 0.3, 150)
    [coded] = coded_units(model, cohort(errors), params=values)
    exact = Averaged.exact(errors, 1, 0) if values else stats.norm.logpdf(errors, 0, 0.3)
    found = evaluate(Likelihood(coded), np.zeros((1500, 1)), np.random.default_rng(1), 0)
    assert found.totals.mean() == pytest.approx(exact.sum(), abs=0.11)
    assert found.variance.sum(axis=(1, 2)).mean() == pytest.approx(found.totals.var(), rel=0.5)


def test_a_run_that_collapses_leaves_the_result_near_the_better_one():
    class Uneven(Noisy):
        def run(self, data, values, rng, effort):
            log_p = np.r_[rng.choice([0.0, -20.0]), 0]
            return lambda values: log_p

    [coded] = coded_units(Uneven(), cohort([0.1, 0.2]))
    found = evaluate(Likelihood(coded), np.zeros((40, 1)), np.random.default_rng(1), 0)
    assert set(found.totals) == {-20, 0, 0.5}


def assert_alike(found, exact, within=0.3):
    for table in "population", "parameters":
        ours, theirs = (
            getattr(one, table).rename(
                columns=lambda c: c.replace("median_", "").replace("median", "estimate")
            )
            for one in (found, exact)
        )
        assert (
            (ours["estimate"] - theirs["estimate"]).abs()
            < within * (theirs["high"] - theirs["low"]) / 4
        ).all()
    ours, theirs = (one.comparison.iloc[0] for one in (found, exact))
    assert ours["log_evidence"] == pytest.approx(
        theirs["log_evidence"], abs=0.2 + 3 * ours["log_evidence_se"]
    )


@pytest.mark.slow
def test_a_simulated_model_with_cells_gives_the_population_of_the_exact_one(tmp_path):
    means, options = np.c_[MEANS, MEANS + 0.1, MEANS[::-1]], {"vary": {"bias": "cell"}}
    found = fit_means(means, model=Averaged(), params={"n": 2}, out=tmp_path, **options)
    exact = fit_means(means, params={"sd": np.sqrt(0.04 + 0.09 / 2)}, **options)
    assert not found.run["problems"]
    assert_alike(found, exact)
    scores = found.fits[["participant"]].assign(span=MEANS)
    stored, direct = (
        fitwm.relate(tmp_path, scores, models=Averaged(), method="hierarchical"),
        fitwm.relate(exact, scores, method="hierarchical"),
    )
    assert stored["slope"].to_numpy() == pytest.approx(direct["slope"].to_numpy(), abs=0.08)


@pytest.mark.slow
def test_a_poor_emulator_gets_more_evaluations_and_then_gives_way_or_is_reported(monkeypatch):
    honest, checks, check = Emulated.evaluate, [], Learning.check

    def tilted(self, columns, with_slopes):
        heights, slopes = honest(self, columns, with_slopes)
        return heights + 20 * columns, slopes

    monkeypatch.setattr(population, "STEPS_A_ROUND", 30)
    monkeypatch.setattr(Emulated, "evaluate", tilted)
    monkeypatch.setattr(
        Learning, "check", lambda self, x: checks.append(len(self.seen[0].x)) or check(self, x)
    )
    exact = fit_means(MEANS, model=Costly())
    assert len(checks) > population.MOST_CHECKS and checks == sorted(set(checks))
    assert not exact.run["problems"] and not exact.samples["name"].str.startswith("emulator").any()
    assert_alike(exact, fit_means(MEANS))
    simulated = fit_means(MEANS, model=Averaged(), params={"n": 2})
    for text in simulated.population["note"][0], findings(simulated)[0]:
        assert "failed its check" in text


@pytest.mark.slow
def test_one_particle_gives_the_people_and_the_evidence_of_the_hidden_markov_model():
    results, misses, log_evidence = beside_the_hidden_markov_model(8)
    assert not results.run["problems"]
    assert np.sqrt(np.mean(misses**2, axis=1)).max() < 0.15
    found, error = results.comparison[["log_evidence", "log_evidence_se"]].iloc[0]
    assert found == pytest.approx(log_evidence, abs=0.2 + 3 * error)
