"""The two SVGPs against their rivals, on five public colour-recall data sets.

python -m analyses.colour_studies
"""

import pandas as pd

import fitwm
from analyses.publish import RESULTS

PAGE = "colour-studies"
CUE_DATA, AGE_DATA = "oberauer_lin2017_cue", "loaiza_souza2018"
HELD_OUT = {"cv": True, "folds": 2}
QUICK = {"effort": 0.25}  # enough for a cohort's evidence, though not for one person's interval
DATA = {
    "bays2009": {},
    "zhang_luck2008": QUICK | HELD_OUT,
    "oberauer_lin2017": QUICK,
    CUE_DATA: QUICK,
    AGE_DATA: QUICK,
}
N_TUNED_ON = 12  # the first people of the cue data, who are left out
SVGPS = ["svgp", "svgp_joint"]


def fit(name: str) -> fitwm.Results:
    people = list(fitwm.read(name)["participant"].unique())[N_TUNED_ON * (name == CUE_DATA) :]
    return fitwm.fit(name, participants=people, out=RESULTS / name, **DATA[name])


def halves(name: str) -> pd.DataFrame:
    table = fitwm.reliability(RESULTS / name, models=SVGPS, population="independent")
    return table.assign(data=f"`{name}`")
