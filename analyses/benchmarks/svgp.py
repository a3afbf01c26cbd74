"""SVGP encoding and maintenance: the compiled engine beside two ways of using GPyTorch.

The work is cued displays of four items at the default settings, 16 simulations each, summed over
three rungs. The ordinary training loop takes one display at a time, with its simulations and
items in one batch, in single precision, for the same number of steps.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from analyses.benchmarks.timing import row, timed
from fitwm.models.colour.svgp import compiled_engine, torch_engine
from fitwm.models.colour.svgp.model import Svgp, SvgpJoint, settings_from
from fitwm.models.colour.svgp.simulation import Displays, Settings, deal_points, draw
from fitwm.models.lanes import N_LANES
from fitwm.models.parameters import defaults
from tests.models.colour.ordinary_gpytorch import train_display

RUNGS, SET_SIZE = {Svgp: (2, 4, 8), SvgpJoint: (4, 10, 17)}, 4


def with_engine(engine: Callable, points: np.ndarray, settings: Settings) -> None:
    rng = np.random.default_rng(0)
    draws = draw(rng, settings, SET_SIZE, n_strata=N_LANES)
    if len(settings.kappas) > 1:
        start, _ = deal_points(rng, settings, SET_SIZE, N_LANES, min(len(points), len(draws.start)))
        draws = draws._replace(start=start)
    engine(Displays(points[..., None].repeat(N_LANES, axis=3), 0), draws, settings)


def one_at_a_time(points: np.ndarray, settings: Settings) -> None:
    for display in torch.tensor(points[..., 0]):
        train_display(display, 0, settings, N_LANES)


def seconds_per_display(model: type[Svgp], work: Callable, n_displays: int) -> float:
    shape, total = (n_displays, SET_SIZE, 1 + model.is_joint), 0.0
    points = np.random.default_rng(1).uniform(-np.pi, np.pi, shape).astype(np.float32)
    for size in RUNGS[model]:
        values = defaults(model.parameters) | {"n_inducing": size}
        settings = settings_from(values, has_cue_column=True)
        work(points[:1], settings)  # compiles, and warms the caches
        total += timed(work, points, settings)[1]
    return total / (n_displays * len(RUNGS[model]))


def measure() -> list[dict]:
    torch.set_num_threads(1)
    compiled = partial(with_engine, compiled_engine.remember)
    batched = partial(with_engine, partial(torch_engine.remember, device="cpu"))
    ours = {model: seconds_per_display(model, compiled, 2000) for model in RUNGS}
    rows = []
    for model, beside, target, work, n_displays in (
        (SvgpJoint, "our batched `torch` engine", 100, batched, 100),
        (Svgp, "our batched `torch` engine", 30, batched, 100),
        (Svgp, "ordinary GPyTorch, a display at a time", 1000, one_at_a_time, 10),
    ):
        theirs = seconds_per_display(model, work, n_displays)
        note = f"{ours[model] * 1e3:.3f} ms against {theirs * 1e3:.1f} ms a display"
        name = f"`{model.name}` encoding and maintenance"
        rows.append(row(name, beside, target, theirs / ours[model], note))
    return rows
