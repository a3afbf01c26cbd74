"""The torch engine on a GPU beside the CPU: whether they agree, and how much faster it is.

python -m analyses.benchmarks.svgp_gpu
"""

import time

import numpy as np
import pandas as pd
import torch

from fitwm.models.colour.svgp import compiled_engine, torch_engine
from fitwm.models.colour.svgp.model import Svgp, settings_from
from fitwm.models.colour.svgp.simulation import Displays, Memory, draw
from fitwm.models.lanes import N_LANES
from fitwm.models.parameters import defaults

SET_SIZE = 4
N_DISPLAYS = {4: 1000, 12: 300, 100: 16}  # for each R


def mean_functions(memory: Memory, kappa: float) -> np.ndarray:
    grid = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    kernel = np.exp(kappa * (np.cos(memory.inducing[..., None] - grid) - 1))
    return np.einsum("bkrs,brsg->bksg", memory.coefficients, kernel)


def compare(size: int, n_displays: int, device: str) -> dict:
    """Encoding and maintenance of cued displays from the same draws, by the clock on the wall."""
    rng = np.random.default_rng(size)
    usual = defaults(Svgp.parameters)
    settings = settings_from(usual | {"n_inducing": size}, has_cue_column=True)
    colours = rng.uniform(-np.pi, np.pi, (n_displays, SET_SIZE, 1, 1)).astype(np.float32)
    colours, draws = (
        colours.repeat(N_LANES, axis=3),
        draw(rng, settings, SET_SIZE, n_strata=N_LANES),
    )
    engines = {
        "gpu": lambda *job: torch_engine.remember(*job, device=device),
        "cpu": lambda *job: torch_engine.remember(*job, device="cpu"),
        "compiled": compiled_engine.remember,
    }
    seconds, means = {}, {}
    for name, engine in engines.items():
        engine(Displays(colours[:1], 0), draws, settings)  # compiles, and warms the caches
        start = time.perf_counter()
        memory = engine(Displays(colours, 0), draws, settings)
        seconds[name] = time.perf_counter() - start
        means[name] = mean_functions(memory, settings.kernel_kappa)
    gaps = np.abs(means["gpu"] - means["cpu"])
    return {
        "R": size,
        "displays": n_displays,
        "GPU (s)": seconds["gpu"],
        "CPU / GPU": seconds["cpu"] / seconds["gpu"],
        "compiled / GPU": seconds["compiled"] / seconds["gpu"],
        "median gap in the means": np.median(gaps),
        "largest gap": gaps.max(),
    }


if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("torch finds no CUDA device.")
    print(f"{torch.cuda.get_device_name()}, beside {torch.get_num_threads()} CPU threads")
    rows = [compare(size, n_displays, "cuda") for size, n_displays in N_DISPLAYS.items()]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))
