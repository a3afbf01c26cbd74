"""The closed-form models against SciPy, hand-worked values and mixtur's fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import fitwm
from fitwm.errors import InputError
from fitwm.inference.person import fit_person
from fitwm.tasks.colour.design import design
from fitwm.tasks.reading.read import read_trials
from tests.inference.toy_models import coded_units
from tests.models.colour.colour_cases import BY_NAME, circle, display, log_p, simulate, values_of

ERRORS = np.array([0.0, 0.3, -1.1, 2.9])


def fits(name, trials, **params):
    people = coded_units(name, trials, params=params, effort=0.1)
    found = {one.table["participant"][0]: fit_person(one, {}, True).summary for one in people}
    return pd.DataFrame(found).T


@pytest.fixture(scope="module")
def bays(public_data):
    return read_trials("bays2009")


def test_a_very_sharp_von_mises():
    score = log_p(BY_NAME["mixture2"], display([0.0]), kappa=1000, guess_rate=0)
    assert score == pytest.approx([2.5348], abs=1e-4)


def test_pure_guessing():
    score = log_p(BY_NAME["mixture2"], display(circle(2000)), guess_rate=1)
    assert score.sum() == pytest.approx(-3675.754, abs=1e-3)


def test_a_swap_rate_of_one_always_reports_the_non_target():
    errors = simulate(BY_NAME["mixture3"], display([0] * 500, [np.pi / 2]), swap_rate=1, kappa=1000)
    assert np.degrees(errors) == pytest.approx(90, abs=8)


def test_mixture3_against_scipy():
    near = [stats.vonmises.pdf(ERRORS, 7, loc) for loc in (0, 1, -2)]
    expected = 0.6 * near[0] + 0.1 * (near[1] + near[2]) + 0.2 / (2 * np.pi)
    values = {"kappa": 7, "swap_rate": 0.2, "guess_rate": 0.25}
    scores = log_p(BY_NAME["mixture3"], display(ERRORS, [1, -2]), **values)
    assert scores == pytest.approx(np.log(expected))


@pytest.mark.parametrize(("name", "swap_rate"), [("mixture2", 0.0), ("mixture3", 0.2)])
def test_a_mixtures_first_guess_is_near_the_truth(name, swap_rate):
    model, table = BY_NAME[name], design(np.random.default_rng(0), set_sizes=(2, 5), n_trials=4000)
    truth = {"kappa": np.where(table["set_size"] == 2, 40, 6), "guess_rate": 0.3}
    table["error"] = simulate(model, table, **truth, swap_rate=swap_rate)
    guess = model.first_guess(model.prepare(table))
    assert guess["kappa"] == pytest.approx(truth["kappa"], rel=0.35)
    assert guess["guess_rate"] == pytest.approx(0.3, abs=0.07)
    assert guess["swap_rate"] == pytest.approx(swap_rate, abs=0.07)


@pytest.mark.parametrize(("mean", "scale"), [(20, 5), (0.5, 30), (300, 10), (3, 0.1)])
def test_variable_precision_against_quadrature(mean, scale):
    def density(quantile, error):
        precision = stats.gamma.ppf(quantile, mean / scale, scale=scale)
        kappa = optimize.brentq(lambda k: k * special.i1e(k) / special.i0e(k) - precision, 0, 1e5)
        return np.exp(kappa * (np.cos(error) - 1)) / (2 * np.pi * special.i0e(kappa))

    errors = ERRORS[:2]
    expected = integrate.quad_vec(density, 0, 1, args=(errors,), epsrel=1e-4)[0]
    values = {"precision": mean, "precision_scale": scale, "motor_sd": 0, "items": "all"}
    scores = log_p(BY_NAME["variable_precision"], display(errors), **values)
    assert scores == pytest.approx(np.log(expected), abs=0.01)


@pytest.mark.parametrize(
    ("limit", "chances"),
    [
        ({"items": "fixed", "max_items": 2}, [0, 0, 1, 0]),
        ({"items": "fixed", "max_items": 2.25}, [0, 0, 0.75, 0.25]),
        ({"items": "fixed", "max_items": 4}, [0, 0, 0, 0]),
        ({"items": "poisson", "mean_items": 2.5}, stats.poisson.pmf(range(4), 2.5)),
    ],
)
def test_a_limit_stores_some_items_as_if_they_were_all_and_guesses_the_rest(limit, chances):
    model, plain = BY_NAME["variable_precision"], {"swap_rate": 0, "motor_sd": 0}
    expected = 0.0
    for stored, chance in enumerate([*chances, 1 - sum(chances)]):
        held = np.exp(log_p(model, display(ERRORS, [1] * (stored - 1)), items="all", **plain))
        expected += chance * (stored / 4 * held + (1 - stored / 4) / (2 * np.pi))
    table = display(ERRORS, [1, 2, 3])
    assert np.exp(log_p(model, table, **limit, **plain)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "setting"),
    [
        *(("variable_precision", {"items": kind}) for kind in ("all", "fixed")),
        ("imm", {"in_focus": "everything"}),
        ("tcc", {"noise_width": 0}),
    ],
)
def test_each_setting_keeps_the_contract(name, setting):
    fitwm.check_model(fitwm.model(name).variant("set", fix=setting))


@pytest.mark.parametrize("strength", [0.05, 2.0, 4.0])
def test_tcc_against_draws_of_correlated_noise(strength):
    apart = np.abs((np.arange(360)[:, None] - np.arange(360) + 180) % 360 - 180)
    factor = np.linalg.cholesky(np.exp(-apart / 15))
    noise = np.random.default_rng(0).standard_normal((20_000, 360)) @ factor.T
    errors = apart[0][(noise + strength * np.interp(apart[0], [0, 90], [1, 0])).argmax(axis=1)]
    values = {"strength": strength, "noise_width": 15, "similarity": "1,0,0", "motor_sd": 0}
    mass = np.exp(log_p(BY_NAME["tcc"], display(np.radians(apart[0])), **values)) * np.pi / 180
    for reach in 5, 20, 60, 170:
        assert mass[apart[0] <= reach].sum() == pytest.approx((errors <= reach).mean(), abs=0.01)


def test_sdm_against_quadrature():
    def height(x):
        return np.exp(9 * np.sqrt(4 / (2 * np.pi)) * np.exp(4 * (np.cos(x) - 1)))

    expected = height(ERRORS) / integrate.quad(height, -np.pi, np.pi)[0]
    scores = log_p(BY_NAME["sdm"], display(ERRORS), strength=9, kappa=4)
    assert scores == pytest.approx(np.log(expected), abs=2e-5)


def test_imm_against_its_formula():
    def density(kappa, noise):
        target, other = 0.5 + noise * 0.2, 0.5 * np.exp(-2 * 0.4) + noise * 0.2
        near = [stats.vonmises.pdf(ERRORS, kappa, loc) for loc in (0, 1)]
        background = noise * 0.1 * 2
        total = target + other + background
        return (target * near[0] + other * near[1] + background / (2 * np.pi)) / total

    values = {"kappa": 6, "focus_kappa": 20, "focus_noise": 0.3, "power": 1}
    values |= {"item_noise": 0.2, "background_noise": 0.1, "distance_falloff": 2}
    expected = (density(20, 0.3) + density(6, 1)) / 2
    found = log_p(BY_NAME["imm"], display(ERRORS, [1]), in_focus="everything", **values)
    assert found == pytest.approx(np.log(expected))

    items = 0.3 * 0.2 * (stats.vonmises.pdf(ERRORS, 6) + stats.vonmises.pdf(ERRORS, 6, 1))
    lins = (0.5 * stats.vonmises.pdf(ERRORS, 20) + items + 0.06 / (2 * np.pi)) / (0.5 + 0.12 + 0.06)
    found = log_p(BY_NAME["imm"], display(ERRORS, [1]), **values)
    assert found == pytest.approx(np.log((lins + density(6, 1)) / 2))


def test_motor_noise_is_a_convolution():
    noise = np.linspace(-1, 1, 2001)
    blurred = [
        np.trapezoid(stats.vonmises.pdf(e - noise, 24) * stats.norm.pdf(noise, 0, 0.15), noise)
        for e in ERRORS[:3]
    ]
    found = log_p(
        BY_NAME["slots_averaging"], display(ERRORS[:3]), n_slots=3, kappa=8, motor_sd=0.15
    )
    assert found == pytest.approx(np.log(blurred), abs=1e-4)


def test_tcc_puts_two_thirds_of_its_responses_within_ten_degrees():
    values = {"strength": 2, "similarity_scale": 20, "similarity_smoothing": 0, "noise_width": 0}
    within = np.radians(np.linspace(-10.5, 10.5, 211))
    assert np.trapezoid(
        np.exp(log_p(BY_NAME["tcc"], display(within), **values)), within
    ) == pytest.approx(0.67, abs=0.015)
    given = ",".join(map(str, np.exp(-np.arange(181) / 20)))
    found = log_p(BY_NAME["tcc"], display(ERRORS), strength=2, noise_width=0, similarity=given)
    assert found == pytest.approx(log_p(BY_NAME["tcc"], display(ERRORS), **values))
    with pytest.raises(InputError, match="numbers that fall"):
        BY_NAME["tcc"].check(values_of(BY_NAME["tcc"], similarity="1,x"))


@pytest.mark.parametrize(("gamma", "kappa"), [(1, 5), (6, 0.5), (20, 3), (4, 60)])
def test_neural_resource_against_its_conditional_von_mises(gamma, kappa):
    rng = np.random.default_rng(0)
    counts = rng.poisson(gamma, 100_000)
    samples = np.exp(1j * rng.vonmises(0, kappa, (len(counts), counts.max())))
    lengths = np.abs((samples * (np.arange(counts.max()) < counts[:, None])).sum(axis=1))
    errors = ERRORS[:2] / np.sqrt(max(gamma * kappa / 20, 1))
    expected = stats.vonmises.pdf(errors[:, None], kappa * lengths + 1e-12).mean(axis=1)
    found = log_p(BY_NAME["neural_resource"], display(errors), gamma=gamma, kappa=kappa)
    assert found == pytest.approx(np.log(expected), abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data", "least"),
    [
        ("tcc", "bays2009", -5557),
        ("tcc", "zhang_luck2008", -3243),
        ("neural_resource", "bays2009", -5539),
        ("neural_resource", "zhang_luck2008", -3238),
    ],
)
def test_the_new_rivals_reach_known_fits_without_swaps(name, data, least, public_data):
    plain = {"noise_width": 0, "similarity_smoothing": 14} if name == "tcc" else {}
    total = fits(name, read_trials(data), swap_rate=0, swap_power=1, **plain)["log_lik"].sum()
    assert least < total < least + 4


@pytest.mark.parametrize("name", [name for name in BY_NAME if not name.startswith("svgp")])
def test_a_valid_cue_helps_and_an_invalid_one_costs(name):
    def at_target(cue, weight):
        return log_p(BY_NAME[name], display([0.0], [2, -2, 3], cue), cue_weight=weight)[0]

    assert at_target("valid", 2) > at_target("neutral", 2) > at_target("invalid", 2)
    assert at_target("valid", 1) == pytest.approx(at_target("invalid", 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("mixture2", "2_component"),
        ("mixture3", "3_component"),
        ("slots", "slots"),
        ("slots_averaging", "slots_averaging"),
    ],
)
def test_every_fit_is_as_good_as_mixturs(name, theirs, bays, public_data):
    reference = pd.read_csv(public_data.parent / "reference" / f"mixtur_bays2009_{theirs}.csv")
    expected = reference.groupby(reference["id"].astype(str))["LL"].sum()
    plain = {"motor_sd": 0, "swap_rate": 0, "swap_power": 1} if name == "slots_averaging" else {}
    lead = fits(name, bays, **plain)["log_lik"] - expected
    assert lead.notna().all()
    assert lead.between(-0.01, 0.1).all()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("sdm", -5378), ("variable_precision", -5386)])
def test_the_resource_models_are_strong_rivals(name, least, bays):
    assert fits(name, bays)["log_lik"].sum() > least
