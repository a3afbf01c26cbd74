"""Derived quantities, against what each model's own density does."""

import numpy as np
import pytest

from fitwm.models.colour import MODELS
from tests.models.colour.colour_cases import BY_NAME, circle, display, log_p, values_of

CASES = [(model.name, {}) for model in MODELS if len(model.derived) > 1]
CASES += [("variable_precision", {"items": items}) for items in ("all", "fixed")]


def computed(model, set_size, **changes):
    known = values_of(model, **changes) | {"set_size": set_size}
    return {d.name: d.compute({name: known[name] for name in d.needs}) for d in model.derived}


@pytest.mark.parametrize(("name", "changes"), CASES, ids=str)
def test_they_give_the_first_moment_of_the_errors(name, changes):
    """With non-targets at a right angle, the sine is the swaps' and the cosine the target's."""
    model, errors = BY_NAME[name], circle(720)
    found = computed(model, 5, **changes)
    density = np.exp(log_p(model, display(errors, [np.pi / 2] * 4), **changes))
    cos, sin = (2 * np.pi * (density * part(errors)).mean() for part in (np.cos, np.sin))
    assert sum(found.get(share, 0) for share in ("p_target", "p_swap", "p_guess")) == pytest.approx(
        1
    )
    assert sin / cos == pytest.approx(found.get("p_swap", 0) / found["p_target"], abs=1e-4)
    if "circular_sd" in found:
        resultant = np.exp(-(found["circular_sd"] ** 2) / 2)
        assert cos == pytest.approx(found["p_target"] * resultant, abs=1e-4)


@pytest.mark.parametrize("model", [m for m in MODELS if m.derived], ids=lambda model: model.name)
def test_they_are_vectorised(model):
    rng, sizes = np.random.default_rng(0), np.array([1, 3, 8])
    axes = {p.name: p.axis for p in model.parameters if p.bounds}
    draws = {name: a.value(rng.normal(a.mean, a.sd, (400, 1))) for name, a in axes.items()}
    last = computed(model, 8, **{name: value[-1, 0] for name, value in draws.items()})
    for name, values in computed(model, sizes, **draws).items():
        assert np.isfinite(values).all()
        assert np.broadcast_to(values, (400, 3))[-1, -1] == pytest.approx(last[name])


def test_the_circular_sd_of_a_sharp_von_mises_is_the_normals():
    assert computed(BY_NAME["imm"], 2, kappa=400)["circular_sd"] == pytest.approx(0.05, rel=1e-3)
