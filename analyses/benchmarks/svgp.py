"""SVGP encoding and maintenance: the compiled engine beside two ways of using GPyTorch.

The work is cued displays of four items at the default settings, 16 simulations each, summed over
three rungs. The ordinary training loop takes one display at a time, with its simulations and
items in one batch, in single precision, for the same number of steps.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from fitwm.models.colour.svgp import compiled_engine, torch_engine
from fitwm.models.colour.svgp.model import Svgp, settings_from
from fitwm.models.colour.svgp.simulation import Displays, Settings, draw
from fitwm.models.lanes import N_LANES
from fitwm.models.parameters import defaults
from tests.models.colour.ordinary_gpytorch import train_display

RUNGS, SET_SIZE = (2, 4, 8), 4


def with_engine(engine: Callable, colours: np.ndarray, settings: Settings) -> None:
    draws = draw(np.random.default_rng(0), settings, SET_SIZE, stratified=True)
    engine(Displays(colours[..., None].repeat(N_LANES, axis=2), 0), draws, settings)


def one_at_a_time(colours: np.ndarray, settings: Settings) -> None:
    for display in torch.tensor(colours):
        train_display(display, 0, settings, N_LANES)


def seconds_per_display(work: Callable, n_displays: int) -> float:
    rng, total = np.random.default_rng(1), 0.0
    colours = rng.uniform(-np.pi, np.pi, (n_displays, SET_SIZE)).astype(np.float32)
    usual = defaults(Svgp.parameters)
    for size in RUNGS:
        settings = settings_from(usual | {"n_inducing": size}, has_cue_column=True)
        work(colours[:1], settings)  # compiles, and warms the caches
        start = time.process_time()
        work(colours, settings)
        total += time.process_time() - start
    return total / (n_displays * len(RUNGS))


def measure() -> list[dict]:
    torch.set_num_threads(1)
    ours = seconds_per_display(partial(with_engine, compiled_engine.remember), 2000)
    on_cpu = partial(with_engine, partial(torch_engine.remember, device="cpu"))
    baselines = [
        ("our batched `torch` engine", 30, seconds_per_display(on_cpu, 100)),
        ("ordinary GPyTorch, a display at a time", 1000, seconds_per_display(one_at_a_time, 10)),
    ]
    return [
        {
            "work": "SVGP encoding and maintenance",
            "beside": beside,
            "target": target,
            "ratio": theirs / ours,
            "note": f"{ours * 1e3:.2f} ms against {theirs * 1e3:.0f} ms a display",
        }
        for beside, target, theirs in baselines
    ]
