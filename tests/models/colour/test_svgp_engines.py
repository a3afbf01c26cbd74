"""The compiled engine against the torch engine, and both against GPyTorch's own ELBO."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitwm.models.colour.svgp import bound, compiled_engine, matrices
from fitwm.models.colour.svgp.model import Svgp, SvgpJoint, settings_from
from fitwm.models.colour.svgp.simulation import JITTER, Displays, deal_points, draw
from fitwm.models.colour.svgp.steps import Steps
from fitwm.models.lanes import N_LANES, as_lanes, cos_sin, empty_lanes, exp2, in_lanes, log2
from tests.models.colour.colour_cases import circle, display, log_p, values_of

torch = pytest.importorskip("torch")
torch_engine = pytest.importorskip("fitwm.models.colour.svgp.torch_engine")
OrdinarySvgp = pytest.importorskip("tests.models.colour.ordinary_gpytorch").OrdinarySvgp

SVGP = Svgp()
MODELS = (SVGP, SvgpJoint())
LOW_NOISE = {"kernel_kappa": 8, "noise_variance": 0.3, "encoding_rate": 0.1, "natural_rate": 0.2}
LOW_NOISE |= {"temperature": 0.1, "baseline_relevance": 0.01, "bump_height": 4, "gain": 6}


def lanes(by_simulation):
    return np.ascontiguousarray(np.moveaxis(by_simulation, 0, -1), np.float32)


@numba.njit
def closed_form(kappas, precision, arrays, basis, seen, sums, best):
    """The bound, less its term in log(2 pi noise variance), from the engine's own quantities."""
    inducing, cos, sin = as_lanes(arrays[0]), as_lanes(arrays[1]), as_lanes(arrays[2])
    y, gradient, value = as_lanes(arrays[3]), as_lanes(arrays[4]), as_lanes(arrays[5])
    basis, seen, sums, best = as_lanes(basis), as_lanes(seen), as_lanes(sums), as_lanes(best)
    bound.place(inducing, kappas, basis)
    bound.project(basis, cos, sin, kappas, seen, 0)
    bound.gather(seen, 0, y, in_lanes(precision), True, sums)
    bound.add_gradient(basis, sums, best, gradient)
    misfit = precision * (matrices.dot(y, y) + len(y) * (1 + JITTER))
    value[0] = 0.5 * (matrices.dot(sums.evidence, best.mean) - misfit)
    for i in range(len(best.mean)):
        value[0] += 0.5 * sums.gram[i, i] + log2(best.factor[i, i]) * np.log(2)


@numba.njit
def elementary(x, out):
    out = as_lanes(out)
    out[0] = exp2(as_lanes(x)[0])
    out[1], out[2] = cos_sin(as_lanes(x)[0])
    out[3] = log2(out[0])


@given(st.lists(st.floats(-50, 50, width=32), min_size=N_LANES, max_size=N_LANES))
def test_lane_functions_against_numpy(numbers):
    out, x = empty_lanes(4), np.array(numbers)
    elementary(x[None].astype(np.float32), out)
    assert out[0] == pytest.approx(np.exp2(x), rel=1e-6)
    assert out[1:3] == pytest.approx(np.array([np.cos(x), np.sin(x)]), abs=1e-5)
    assert out[3] == pytest.approx(x, abs=1e-5)


@pytest.mark.parametrize("kappas", [(3.0,), (2.0, 5.0)], ids=["colour", "joint"])
@pytest.mark.parametrize("noise_variance", [0.3, 8.0])
@pytest.mark.parametrize(("size", "collide"), [(1, False), (4, False), (4, True), (30, False)])
def test_bound_and_gradient_equal_gpytorchs_at_the_best_q(size, collide, noise_variance, kappas):
    rng, n_samples, weight, n_sides = np.random.default_rng(size), 9, 0.25, len(kappas)
    inducing = rng.uniform(-np.pi, np.pi, (N_LANES, n_sides, size))
    if collide:
        inducing[..., 1], inducing[..., 2] = inducing[..., 0], inducing[..., 0] + 1e-3
    x, y = rng.normal(0, 1, (N_LANES, n_sides, n_samples)), rng.normal(0, 1, (N_LANES, n_samples))
    z, tx, ty = torch.tensor(inducing).mT, torch.tensor(x).mT[:, None], torch.tensor(y)[:, None]
    weights = torch.full((N_LANES, 1), weight, dtype=torch.float64)

    # One full natural-gradient step puts q(u) at its optimum.
    ordinary = OrdinarySvgp(z, 1, kappas)
    (-ordinary.elbo(tx, ty, noise_variance / weights).sum()).backward()
    ordinary.natural_gradient(1.0).step()
    elbo = ordinary.elbo(tx, ty, noise_variance / weights)[:, 0]
    slope = torch.autograd.grad(elbo.sum(), ordinary.inducing)[0][:, 0].numpy()
    expected = elbo.detach().numpy() + n_samples / 2 * np.log(2 * np.pi * noise_variance / weight)

    settings = settings_from(values_of(SVGP, noise_variance=noise_variance), False)
    settings = settings._replace(kappas=kappas)
    items = torch_engine.Functions(z, 1, settings, Steps.usual(settings))
    elbo = items.elbo(tx, ty, weights)[:, 0]
    constant = weight * n_samples / 2 * np.log(2 * np.pi * noise_variance)
    assert elbo.detach().numpy() + constant == pytest.approx(expected, abs=1e-6)
    ours = torch.autograd.grad(elbo.sum(), items.inducing)[0][:, 0].numpy()
    assert ours == pytest.approx(slope, abs=1e-4)

    gradient, value = lanes(np.zeros_like(inducing)), empty_lanes(1)
    arrays = (*map(lanes, (inducing, np.cos(x), np.sin(x), y)), gradient, value)
    work = bound.Basis.empty(n_sides, size), bound.Projection.empty(1, n_sides, size, n_samples)
    work += bound.Sums.empty(n_sides, size), bound.Posterior.empty(size)
    closed_form(kappas, weight / noise_variance, arrays, *work)
    assert value[0] == pytest.approx(expected, abs=2e-3)
    assert pytest.approx(slope, abs=5e-3, rel=5e-3) == gradient.T


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("changes", [{}, LOW_NOISE], ids=["default", "low noise"])
@pytest.mark.parametrize(("steps", "cued"), [(0, -1), (3, -1), (3, 0), (3, 1)])
def test_engines_reach_the_same_memory(changes, steps, cued, model):
    """Few steps, since rounding differences grow along a path that passes near a saddle."""
    rng = np.random.default_rng(3)
    values = values_of(model, **changes, encoding_epochs=5, maintenance_steps=steps, n_inducing=4)
    settings = settings_from(
        values | {"maintenance_rate": 0.05, "encoding_natural_rate": 0.4}, True
    )
    points = rng.uniform(-np.pi, np.pi, (2, 3, len(settings.kappas), N_LANES)).astype(np.float32)
    draws = draw(rng, settings, 3, n_strata=N_LANES)
    if model.is_joint:
        draws = draws._replace(start=deal_points(rng, settings, 3, N_LANES, 2)[0])
    job = Displays(points, cued), draws, settings
    ours, theirs = compiled_engine.remember(*job), torch_engine.remember(*job)
    for name, a, b in zip(ours._fields, ours, theirs, strict=True):
        assert np.quantile(abs(a - b) / np.maximum(abs(b), 1), 0.95) < 2e-3, name
    if cued >= 0:
        assert ours.weight[:, cued].mean() > 1 / 3 + 0.005


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize(
    ("size", "cue", "epochs"),
    [(1, "valid", 20), (4, None, 20), (4, "invalid", 20), (100, "valid", 2)],
)
def test_engines_give_the_same_density(size, cue, epochs, model):
    table = display(circle(24), [1.0, -2.2], cue)
    changes = {"n_inducing": size, "encoding_epochs": epochs, "maintenance_steps": epochs // 2}
    ours, theirs = (
        log_p(model, table, effort=0.1, engine=engine, **changes)
        for engine in ("compiled", "torch")
    )
    assert ours == pytest.approx(theirs, abs=5e-3)


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_inducing_points_may_crowd_onto_one_colour(engine):
    changes = {"n_inducing": 24, "sensory_sd": 0, "noise_variance": 0.01, "encoding_rate": 1.0}
    table = display(circle(720), [0.0], "valid")
    scores = log_p(SVGP, table, effort=0.01, engine=engine, maintenance_steps=2, **changes)
    assert 2 * np.pi * np.exp(scores).mean() == pytest.approx(1, abs=1e-3)
