"""Redraws the three results of Gong, Belledonne & Yildirim, with Monte Carlo error.

Each SVGP is simulated under a setting chosen to show them, and at values typical of people.

python -m analyses.svgp_paper
"""

from itertools import count, product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fitwm
from analyses.publish import put_figure, put_table, with_error

PAGE = "colour-models"
SETTINGS = {
    "demonstration": {
        **{"kernel_kappa": 8, "sensory_sd": 0.2, "bump_height": 4, "noise_variance": 0.1},
        **{"encoding_rate": 0.1, "n_rehearsed": 32, "maintenance_rate": 0.02, "natural_rate": 0.2},
        **{"temperature": 0.1, "baseline_relevance": 0.01},
        **{"gain": 12, "certainty_power": 1, "confusion": 0, "lapse": 0},
    },
    # The defaults, with about the median fit to the people of Bays et al. (2009).
    "people": {"gain": 10, "certainty_power": 0.7, "confusion": 0.01, "lapse": 0.005},
    "joint demonstration": {
        **{"kernel_kappa": 8, "sensory_sd": 0.2, "bump_height": 4, "noise_variance": 0.1},
        **{"location_kappa": 4, "encoding_epochs": 20, "encoding_rate": 0.05},
        **{"encoding_natural_rate": 0.1, "maintenance_steps": 10, "maintenance_rate": 0.02},
        **{"natural_rate": 0.2, "temperature": 0.1, "baseline_relevance": 0.01},
        **{"gain": 12, "certainty_power": 1, "confusion": 0, "lapse": 0},
    },
    # The population's medians in Oberauer & Lin's (2017) first experiment.
    "joint, people": {"gain": 12, "confusion": 0.04, "lapse": 0.01},
}
# About the median fit to the first five people of Oberauer & Lin's (2017) retro-cue experiment.
CUED_PEOPLE = {"gain": 12, "certainty_power": 0.73, "confusion": 0.06, "distance_falloff": 0.55}
SET_SIZES, EPOCHS = [1, 2, 4, 6, 8], [1, 5, 20]
CAPACITIES, NOISES, RANGES = [1, 2, 3, 4, 8, 13], [0.1, 0.2, 0.3, 0.4], [0.3, 0.6, 0.9, 1.2, 1.8]
CUES = ["valid", "neutral", "invalid"]
SEEDS = count(1)  # one for each simulation, so that no two cells share their errors


def model_for(setting: str) -> str:
    return "svgp_joint" if setting.startswith("joint") else "svgp"


def signed_errors(trials: pd.DataFrame) -> pd.Series:
    """In degrees."""
    return (trials["response"] - trials["target"] + 180) % 360 - 180


def error_by(column: str, model: str, params: dict, **design) -> pd.DataFrame:
    trials = fitwm.simulate(model, task="colour", n=1, params=params, seed=next(SEEDS), **design)
    return signed_errors(trials).abs().groupby(trials[column]).agg(["mean", "sem"])


def set_size_effect() -> None:
    figure, rows = Figure(figsize=(10, 6), layout="constrained"), []
    panels = [("demonstration", 100, 320), ("demonstration", 4, 2000), ("people", 4, 2000)]
    panels += [("joint demonstration", 100, 320), ("joint, people", 100, 320)]
    panels += [("joint, people", 12, 2000)]
    for axes, (setting, size, n_trials) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        for epochs in EPOCHS:
            params = SETTINGS[setting] | {"n_inducing": size, "encoding_epochs": epochs}
            design = {"set_sizes": SET_SIZES, "n_trials": n_trials * len(SET_SIZES)}
            errors = error_by("set_size", model_for(setting), params, **design)
            axes.errorbar(SET_SIZES, errors["mean"], 1.96 * errors["sem"], label=epochs)
            if epochs in (EPOCHS[0], EPOCHS[-1]):
                cells = {f"N = {n}": with_error(*row, 1) for n, row in errors.iterrows()}
                rows.append({"setting": setting, "R": size, "epochs": epochs, **cells})
        axes.set(title=f"{setting}, R = {size}", xlabel="Set size", ylim=(0, None))
    figure.axes[0].set_ylabel("Mean absolute error (degrees)")
    figure.axes[0].legend(title="Encoding epochs", frameon=False)
    put_figure(figure, "svgp-paper-set-size")
    put_table(PAGE, "set-size", pd.DataFrame(rows))


def repulsion(setting: str, changes: dict, span: float, n_trials: int) -> tuple[float, float]:
    """Four colours evenly over `span` radians: the mean outward error over that, and its SE."""
    span = np.degrees(span)
    colours, probed = np.linspace(-span / 2, span / 2, 4), np.arange(n_trials) % 4
    others = {f"non_target_{k}": colours[(probed + k) % 4] for k in (1, 2, 3)}
    like = pd.DataFrame({"participant": "p", "target": colours[probed], **others})
    trials = fitwm.simulate(
        model_for(setting),
        like=like.assign(response=like["target"]),
        params=SETTINGS[setting] | changes | {"maintenance": "on"},
        seed=next(SEEDS),
        unit="degrees",
        period=360,
    )
    index = signed_errors(trials) * np.sign(colours[probed]) / span
    return index.mean(), index.sem()


def attraction_and_repulsion() -> None:
    figure = Figure(figsize=(10, 6), layout="constrained")
    panels = product(("demonstration", "people"), (2, 4, 8))
    for axes, (setting, size) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        changes = [{"n_inducing": size, "sensory_sd": sd} for sd in NOISES]
        cells = np.array([[repulsion(setting, one, r, 2400) for r in RANGES] for one in changes])
        image = axes.imshow(cells[..., 0], "RdBu_r", vmin=-0.4, vmax=0.4, origin="lower")
        for row, column in np.ndindex(cells.shape[:2]):
            index, error = cells[row, column]
            colour = "white" if abs(index) > 0.25 else "black"
            text = f"{index:+.2f}\n±{error:.2f}"
            axes.text(column, row, text, ha="center", va="center", size=8, color=colour)
        axes.set_xticks(range(len(RANGES)), RANGES)
        axes.set_yticks(range(len(NOISES)), NOISES)
        axes.set(title=f"{setting}, R = {size}", xlabel="Range (rad)", ylabel="Sensory SD (rad)")
    figure.colorbar(image, ax=figure.axes, label="Attraction (-) or repulsion (+)", shrink=0.7)
    put_figure(figure, "svgp-paper-repulsion")

    rows = [
        {"setting": setting}
        | {
            f"R = {size}": with_error(*repulsion(setting, {"n_inducing": size}, 0.6, 20_000), 3)
            for size in CAPACITIES
        }
        for setting in SETTINGS
    ]
    put_table(PAGE, "repulsion", pd.DataFrame(rows))


def retro_cue() -> None:
    figure, rows = Figure(figsize=(12, 3.2), layout="constrained"), []
    settings = SETTINGS | {"people": SETTINGS["people"] | CUED_PEOPLE}
    for axes, (setting, params) in zip(figure.subplots(1, 4), settings.items(), strict=True):
        is_joint = model_for(setting) != "svgp"
        bars = [(0, "svgp_joint")] if is_joint else [(-0.2, "svgp"), (0.2, "svgp_equal_weights")]
        for shift, model in bars:
            unused = ("temperature", "baseline_relevance") if "equal" in model else ()
            values = {name: value for name, value in params.items() if name not in unused}
            design = {"set_sizes": 4, "n_trials": 18_000, "cues": True, "locations": True}
            errors = error_by(
                "cue", model, values | {"n_inducing": 12 if is_joint else 4}, **design
            ).loc[CUES]
            axes.bar(
                np.arange(3) + shift, errors["mean"], 0.4, yerr=1.96 * errors["sem"], label=model
            )
            cells = {cue: with_error(*row, 1) for cue, row in errors.iterrows()}
            rows.append({"setting": setting, "model": f"`{model}`", **cells})
        axes.set_xticks(range(3), CUES)
        axes.set(title=setting, ylabel="Mean absolute error (degrees)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    put_figure(figure, "svgp-paper-cue")
    put_table(PAGE, "cue", pd.DataFrame(rows))


if __name__ == "__main__":
    set_size_effect()
    attraction_and_repulsion()
    retro_cue()
