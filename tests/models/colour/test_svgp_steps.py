"""Variants of the SVGP that replace one of its steps."""

import numpy as np
import pytest

import fitwm
from fitwm.models.colour.svgp import steps
from fitwm.tasks.colour.design import design
from tests.models.colour.colour_cases import circle, display, log_p, simulate, values_of

SVGP = fitwm.model("svgp")
WIDTH = fitwm.Parameter("width", "of the kernel", 0.6, (0.1, 3.0), log=True)
BRIEF = {"encoding_epochs": 3, "maintenance_steps": 2, "confusion": 0.1}


def laplace(distance, values):
    return (-distance / values["width"]).exp()


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(0)
    table = design(rng, set_sizes=(1, 3), n_trials=10, cues=True, locations=True)
    return table.iloc[rng.integers(10, size=20)].assign(error=rng.normal(0, 0.5, 20))


@pytest.mark.parametrize("name", ["svgp", "svgp_joint"])
@pytest.mark.parametrize("step", ["kernel", "weights", "recall"])
def test_a_step_replaced_by_a_copy_changes_nothing(step, name, trials):
    if step != "recall":
        pytest.importorskip("gpytorch")
    base, usual = fitwm.model(name), getattr(steps, step)
    copy = (lambda a, b, c: usual(a, b, c)) if step == "recall" else (lambda a, b: usual(a, b))
    variant = base.variant("copy", **{step: copy})()
    assert values_of(variant)["engine"] == ("compiled" if step == "recall" else "torch")
    assert variant.independent_trials
    found, expected = (log_p(m, trials, effort=0.5, bias=0.2, **BRIEF) for m in (variant, base()))
    assert found == pytest.approx(expected, abs=0.02)


def test_another_kernel_serves_both_encoding_and_recall(trials):
    pytest.importorskip("gpytorch")

    def narrow(distance, values):
        return (9 * (distance.cos() - 1)).exp()

    variant = SVGP.variant("narrow", drop="kernel_kappa", kernel=narrow)()
    expected = log_p(SVGP(), trials, kernel_kappa=9, **BRIEF)
    assert log_p(variant, trials, **BRIEF) == pytest.approx(expected, abs=0.03)
    assert log_p(SVGP(), trials, **BRIEF) != pytest.approx(expected, abs=0.3)


def test_other_weights_are_used():
    pytest.importorskip("gpytorch")
    even = SVGP.variant("even", drop="temperature", weights=lambda r, v: (0 * r.loss).softmax(1))
    table, values = display(circle(6), [1.5, -2.0], "valid"), BRIEF | {"natural_rate": 0.4}
    expected = log_p(fitwm.model("svgp_equal_weights")(), table, **values)
    assert log_p(even(), table, **values) == pytest.approx(expected, abs=5e-3)
    assert log_p(SVGP(), table, **values) != pytest.approx(expected, abs=0.1)


def test_another_rule_is_scored_and_simulated():
    def flat_topped(mean, strength, values):
        return np.where(mean > 0.5 * mean.max(axis=-1, keepdims=True), 0.0, -50.0)

    variant = SVGP.variant("flat", drop=["gain", "certainty_power"], recall=flat_topped)()
    values = {"lapse": 0, "sensory_sd": 0, "n_inducing": 12}
    # The mean is then the kernel's own bump, which has half its height at this distance.
    reach = np.arccos(1 - np.log(2) / 3)
    density = np.exp(log_p(variant, display([0.0, 0.8 * reach, 1.2 * reach]), **values))
    assert density == pytest.approx([0.5 / reach, 0.5 / reach, 0], abs=0.02)
    errors = simulate(variant, display(np.zeros(1000)), **values)
    assert np.abs(errors).mean() == pytest.approx(reach / 2, abs=0.02)


def test_a_new_parameter_needs_new_simulations_only_if_they_can_read_it():
    read_out = SVGP.variant("a", add=WIDTH, recall=lambda mean, strength, values: mean)()
    simulated = SVGP.variant("b", add=WIDTH, kernel=laplace)()
    assert {"width", "lapse"} <= read_out.readout_parameters({})
    assert simulated.readout_parameters({}) == SVGP().readout_parameters({})


@pytest.mark.slow
def test_a_variant_keeps_the_contract():
    def squared(mean, strength, values):
        return values["gain"] * np.maximum(mean, 0) ** 2 / strength

    fitwm.check_model(SVGP.variant("squared", drop="certainty_power", recall=squared))
