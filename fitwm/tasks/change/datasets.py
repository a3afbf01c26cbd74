"""The public change-detection data: who collected them, and their original files' layouts."""

from pathlib import Path

import pandas as pd
from scipy.special import expit

from fitwm.tables.formats import r_table
from fitwm.tasks.contract import GITHUB, Dataset

WMCAPACITY = f"{GITHUB}/richarddmorey/WMCapacity/1541f69373fe6b7a4c0095e4cc79cfa3342757ce"
BENCHMARKS = f"{GITHUB}/joschadutli/BenchmarksWM/556bafd7d19ef1df3fdc115f6c38acbc640bd9e6"
GUESSING = f"{GITHUB}/stephenrho/Guessing/2bbf29f7f2383b2cc944040378d980427a913e10"


def rouder(path: Path) -> pd.DataFrame:
    raw = r_table(path)
    names = {"sub": "participant", "blk": "block", "trl": "trial", "N": "set_size"}
    names |= {"ischange": "change", "resp": "response", "RT": "rt"}
    trials = raw[list(names)].rename(columns=names)
    return trials.assign(probe="single", p_change=expit(raw["prch"]).round(2))


def adam(path: Path) -> pd.DataFrame:
    return r_table(path).rename(columns={"size": "set_size"}).assign(probe="single")


def rhodes(*paths: Path) -> pd.DataFrame:
    """People are numbered afresh in each experiment."""
    parts = []
    for path in paths:
        raw, experiment = pd.read_csv(path, sep=" "), path.name.partition("_")[0]
        names = {"SetSize": "set_size", "Cond": "p_change", "testChange": "change"}
        names |= {"respChange": "response", "RT": "rt"}
        parts.append(
            raw[list(names)]
            .rename(columns=names)
            .assign(
                participant=f"{experiment}_" + raw["ppt"].astype(str),
                probe="whole" if experiment == "exp1" else "central",
            )
        )
    return pd.concat(parts, ignore_index=True)


DATASETS = {
    "rouder2008": Dataset(
        "single probe, set sizes 2, 5, 8, three rates of change", 23, 12_345,
        "Rouder, Morey, Cowan, Zwilling, Morey & Pratte (2008), PNAS, 105, 5975-5979",
        "GPL-2", f"{WMCAPACITY}/WMCapacity/data", "VisualArray.RData", rouder,
    ),
    "adam2015": Dataset(
        "single probe, set sizes 2-6", 40, 12_000,
        "Adam, Mance, Fukuda & Vogel (2015), Journal of Cognitive Neuroscience, 27, 1601-1616, "
        "Experiment 1a",
        "GPL-2 or later", f"{BENCHMARKS}/pkg/data", "adam15.rda", adam,
    ),
    "rhodes2018": Dataset(
        "whole display or central probe, set sizes 2, 5, 8", 60, 32_400,
        "Rhodes, Cowan, Hardman & Logie (2018), Informed guessing in change detection, "
        "Experiments 1 and 3",
        "GPL-3", {f"exp{n}_full": f"{GUESSING}/analysis/data/exp{n}" for n in (1, 3)},
        "exp*_full", rhodes,
    ),
}  # fmt: skip
