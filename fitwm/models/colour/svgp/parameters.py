"""The SVGP's parameters. docs/colour-models.md says on which data the defaults were chosen."""

from dataclasses import replace
from typing import Any

import pandas as pd

from fitwm.limits import MAX_INDUCING_POINTS
from fitwm.models.colour.recalls import has_cue, has_locations, has_non_targets
from fitwm.models.colour.rival import BIAS
from fitwm.models.parameters import Bounds, Parameter


def _strength_varies(table: pd.DataFrame) -> bool:
    return table["set_size"].nunique() > 1 or bool(has_cue(table).any())


def _constant(name: str, about: str, default: float, bounds: Bounds, limits: Bounds) -> Parameter:
    """Fixed unless the user frees it."""
    return Parameter(name, about, default, bounds, free=False, limits=limits, log=True)


CAPACITY = Parameter(
    "n_inducing",
    "R, the number of inducing points that all items share",
    4,
    (1, 12),
    limits=(1, MAX_INDUCING_POINTS),
    ladder=(1, 2, 3, 4, 5, 6, 8, 12),
    prior=(4.0, 0.8),
)
READOUT = (
    Parameter(
        "gain", "How closely a response follows the memory", 10.0, (0.5, 200.0),
        limits=(0.0, 1000.0), log=True, usual=(7.0, 23.0), prior=(12.0, 0.8), per_trial=True,
    ),
    Parameter(
        "certainty_power", "How much a weaker memory lowers the gain", 0.7, (0.0, 2.0),
        affects=_strength_varies, usual=(0.55, 1.1), prior=(0.8, 0.4), per_trial=True,
    ),
    Parameter(
        "confusion", "Odds of reading out each non-target, over the set size", 0.01, (0.0, 2.0),
        limits=(0.0, 1e6), log=True, offset=0.005, affects=has_non_targets, usual=(0.0, 0.03),
        prior=(0.02, 1.5), off=0.0, per_trial=True,
    ),
    Parameter(
        "distance_falloff", "Decay of those odds, per radian of distance", 1.0, (0.0, 8.0),
        limits=(0.0, 100.0), log=True, offset=0.5, affects=has_locations, usual=(0.2, 2.0),
        prior=(0.8, 1.0), off=0.0, only_if=lambda held: held.get("confusion") != 0,
        per_trial=True,
    ),
    Parameter(
        "lapse", "Chance of a uniform guess", 0.01, (0.0, 1.0),
        log=True, offset=0.02, usual=(0.0, 0.03), prior=(0.01, 1.5), off=0.0, per_trial=True,
    ),
    BIAS,
)  # fmt: skip
ENCODING = (
    _constant("kernel_kappa", "Concentration of the kernel", 3.0, (1.0, 16.0), (0.1, 100.0)),
    _constant("sensory_sd", "Spread of samples, in radians", 0.35, (0.05, 1.0), (0.0, 3.0)),
    _constant("noise_variance", "Noise on a sample's value", 8.0, (0.1, 50.0), (0.01, 1e4)),
    _constant("bump_height", "A sample's top value, in prior SDs", 8.0, (1.0, 32.0), (0.1, 100.0)),
    Parameter("n_samples", "Perceptual samples of each item", 8, limits=(1, 256)),
    Parameter("encoding_epochs", "Adam steps on Z while encoding", 20, limits=(0, 10_000)),
    Parameter("encoding_rate", "Their size, in radians", 0.2, limits=(0.0, 3.0)),
    Parameter(
        "encoding_natural_rate",
        "Share of the way that q(u) goes in each; 1 solves it",
        1.0,
        limits=(0.001, 1.0),
    ),
)
MAINTENANCE = (
    Parameter(
        "maintenance", "Whether to rehearse; auto is on for data with a cue column", "auto",
        choices=("auto", "on", "off"),
    ),
    Parameter("maintenance_steps", "Rehearsals in the delay", 10, limits=(0, 1000)),
    Parameter("n_rehearsed", "Samples synthesised for each item in a step", 16, limits=(1, 256)),
    Parameter("maintenance_rate", "Adam's step on Z, in radians", 0.005, limits=(0.0, 3.0)),
    _constant("natural_rate", "Natural-gradient step on q(u)", 0.03, (0.003, 0.5), (0.0, 1.0)),
)  # fmt: skip
ADAPTATION = (
    _constant("temperature", "T of the softmax over items", 1e-5, (1e-7, 1.0), (1e-12, 1e12)),
    Parameter("baseline_relevance", "delta-pi of an uncued item", 1e-4, limits=(0.0, 1e3)),
)
ENGINE = Parameter("engine", "What runs the simulations", "compiled", choices=("compiled", "torch"))
SEPARATE = (CAPACITY, *READOUT, *ENCODING, *MAINTENANCE)

_JOINT_LADDER = (2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 30, 40)
_JOINT_CHANGES: dict[str, dict[str, Any]] = {
    "n_inducing": {"default": 10, "bounds": (2, 40), "ladder": _JOINT_LADDER, "prior": (10.0, 0.8)},
    "certainty_power": {"default": 0.5, "free": False},
    "distance_falloff": {"default": 0.5, "free": False},
    "kernel_kappa": {"default": 2.0},
    "sensory_sd": {"default": 0.05},
    "noise_variance": {"default": 32.0},
    "n_samples": {"default": 4},
    "encoding_epochs": {"default": 1},
    "encoding_rate": {"default": 0.005},
    "maintenance_steps": {"default": 3},
    "n_rehearsed": {"default": 8},
    "maintenance_rate": {"default": 0.004},
    "natural_rate": {"default": 0.4},
    "temperature": {"default": 2e-7},
}
JOINT = (
    *(
        replace(parameter, **_JOINT_CHANGES.get(parameter.name, {}))
        for parameter in (*SEPARATE, *ADAPTATION)
    ),
    _constant("location_kappa", "The kernel's, over location", 28.0, (2.0, 200.0), (0.1, 1000.0)),
    _constant("location_sd", "Spread of samples' locations", 0.07, (0.02, 0.5), (0.0, 3.0)),
)
