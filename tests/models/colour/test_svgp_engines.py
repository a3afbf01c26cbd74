"""The compiled engine against the torch engine, and both against GPyTorch's own ELBO."""

import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fitwm.models.colour.svgp import bound, compiled_engine, matrices, torch_engine
from fitwm.models.lanes import N_LANES, as_lanes, cos_sin, empty_lanes, exp2
from fitwm.models.colour.svgp.model import Svgp, settings_from
from fitwm.models.colour.svgp.simulation import JITTER, Displays, draw
from tests.models.colour.colour_cases import circle, display, log_p, values_of
from tests.models.colour.ordinary_gpytorch import OrdinarySvgp

SVGP = Svgp()
LOW_NOISE = {"kernel_kappa": 8, "noise_variance": 0.3, "encoding_rate": 0.1, "natural_rate": 0.2}
LOW_NOISE |= {"temperature": 0.1, "baseline_relevance": 0.01, "bump_height": 4, "gain": 6}


def lanes(by_simulation):
    return np.ascontiguousarray(np.moveaxis(by_simulation, 0, -1), np.float32)


@numba.njit
def closed_form(kappa, precision, arrays, basis, seen, best):
    """The bound, less its term in log(2 pi noise variance), from the engine's own quantities."""
    inducing, cos, sin = as_lanes(arrays[0]), as_lanes(arrays[1]), as_lanes(arrays[2])
    y, gradient, value = as_lanes(arrays[3]), as_lanes(arrays[4]), as_lanes(arrays[5])
    basis, seen, best = as_lanes(basis), as_lanes(seen), as_lanes(best)
    bound.place(inducing, kappa, basis)
    bound.project(basis, cos, sin, kappa, seen)
    bound.add_gradient(basis, seen, y, precision, best, gradient)
    misfit = matrices.dot(y, y) - matrices.dot(best.evidence, best.mean) + len(y) * (1 + JITTER)
    value[0] = -0.5 * precision * misfit
    for i in range(len(inducing)):
        value[0] += 0.5 * precision * seen.gram[i, i] + np.log(best.factor[i, i])


@numba.njit
def elementary(x, out):
    out = as_lanes(out)
    out[0] = exp2(as_lanes(x)[0])
    out[1], out[2] = cos_sin(as_lanes(x)[0])


@given(st.lists(st.floats(-50, 50, width=32), min_size=N_LANES, max_size=N_LANES))
def test_lane_functions_against_numpy(numbers):
    out, x = empty_lanes(3), np.array(numbers)
    elementary(x[None].astype(np.float32), out)
    assert out[0] == pytest.approx(np.exp2(x), rel=1e-6)
    assert out[1:] == pytest.approx(np.array([np.cos(x), np.sin(x)]), abs=1e-5)


@pytest.mark.parametrize("noise_variance", [0.3, 8.0])
@pytest.mark.parametrize(("size", "collide"), [(1, False), (4, False), (4, True), (30, False)])
def test_bound_and_gradient_equal_gpytorchs_at_the_best_q(size, collide, noise_variance):
    rng, n_samples, weight = np.random.default_rng(size), 9, 0.25
    inducing = rng.uniform(-np.pi, np.pi, (N_LANES, size))
    if collide:
        inducing[:, 1], inducing[:, 2] = inducing[:, 0], inducing[:, 0] + 1e-3
    x, y = rng.normal(0, 1, (2, N_LANES, n_samples))
    z, tx, ty = torch.tensor(inducing), torch.tensor(x)[:, None], torch.tensor(y)[:, None]
    weights = torch.full((N_LANES, 1), weight, dtype=torch.float64)

    # One full natural-gradient step puts q(u) at its optimum.
    ordinary = OrdinarySvgp(z, 1, 3.0)
    (-ordinary.elbo(tx, ty, noise_variance / weights).sum()).backward()
    ordinary.natural_gradient(1.0).step()
    elbo = ordinary.elbo(tx, ty, noise_variance / weights)[:, 0]
    slope = torch.autograd.grad(elbo.sum(), ordinary.inducing)[0].flatten(1).numpy()
    expected = elbo.detach().numpy() + n_samples / 2 * np.log(2 * np.pi * noise_variance / weight)

    settings = settings_from(values_of(SVGP, noise_variance=noise_variance), False)
    items = torch_engine.ItemFunctions(z, 1, settings._replace(kernel_kappa=3.0))
    elbo = items.elbo(tx[..., None], ty, weights)[:, 0]
    constant = weight * n_samples / 2 * np.log(2 * np.pi * noise_variance)
    assert elbo.detach().numpy() + constant == pytest.approx(expected, abs=1e-6)
    ours = torch.autograd.grad(elbo.sum(), items.inducing)[0].flatten(1).numpy()
    assert ours == pytest.approx(slope, abs=1e-4)

    gradient, value = lanes(np.zeros_like(inducing)), empty_lanes(1)
    arrays = (*map(lanes, (inducing, np.cos(x), np.sin(x), y)), gradient, value)
    work = bound.Basis.empty(size), bound.Projection.empty(size, n_samples)
    closed_form(3.0, weight / noise_variance, arrays, *work, bound.Posterior.empty(size))
    assert value[0] == pytest.approx(expected, abs=2e-3)
    assert pytest.approx(slope, abs=5e-3, rel=5e-3) == gradient.T


@pytest.mark.parametrize("changes", [{}, LOW_NOISE], ids=["default", "low noise"])
@pytest.mark.parametrize(("steps", "cued"), [(0, -1), (3, -1), (3, 0), (3, 1)])
def test_engines_reach_the_same_memory(changes, steps, cued):
    """Few steps, since rounding differences grow along a path that passes near a saddle."""
    rng = np.random.default_rng(3)
    values = values_of(SVGP, **changes, encoding_epochs=5, maintenance_steps=steps)
    settings = settings_from(values | {"maintenance_rate": 0.05}, True)
    colours = rng.uniform(-np.pi, np.pi, (2, 3, N_LANES)).astype(np.float32)
    job = Displays(colours, cued), draw(rng, settings, 3, stratified=True), settings
    ours, theirs = compiled_engine.remember(*job), torch_engine.remember(*job)
    for name, a, b in zip(ours._fields, ours, theirs, strict=True):
        assert np.quantile(abs(a - b), 0.95) < 2e-3, name
    if cued >= 0:
        assert ours.weight[:, cued].mean() > 1 / 3 + 0.005


@pytest.mark.parametrize(
    ("size", "cue", "epochs"),
    [(1, "valid", 20), (4, None, 20), (4, "invalid", 20), (100, "valid", 2)],
)
def test_engines_give_the_same_density(size, cue, epochs):
    table = display(circle(24), [1.0, -2.2], cue)
    changes = {"n_inducing": size, "encoding_epochs": epochs, "maintenance_steps": epochs // 2}
    ours, theirs = (
        log_p(SVGP, table, effort=0.1, engine=engine, **changes) for engine in ("compiled", "torch")
    )
    assert ours == pytest.approx(theirs, abs=5e-3)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_inducing_points_may_crowd_onto_one_colour(engine):
    changes = {"n_inducing": 24, "sensory_sd": 0, "noise_variance": 0.01, "encoding_rate": 1.0}
    table = display(circle(720), [0.0], "valid")
    scores = log_p(SVGP, table, effort=0.01, engine=engine, maintenance_steps=2, **changes)
    assert 2 * np.pi * np.exp(scores).mean() == pytest.approx(1, abs=1e-3)
