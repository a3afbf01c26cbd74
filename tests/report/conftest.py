import numpy as np
import pandas as pd
import pytest

import fitwm
from tests.commands.cheap import Items

NAMES = ["=1+1", "a_b&c%", "<b>", "$x^$", "Zoë", "007", r"\input{x}|", "[a]--*b*"]


@pytest.fixture(scope="session")
def names():
    return NAMES


@pytest.fixture(scope="session")
def colour_trials():
    trials = fitwm.simulate(Items(), task="colour", n=len(NAMES), params={"n_items": (1, 8)})
    people = trials["participant"].unique()
    trials = trials.sample(frac=1, random_state=0).groupby("participant").head(60)
    return trials.assign(
        participant=trials["participant"].map(dict(zip(people, NAMES, strict=True)))
    )


@pytest.fixture(scope="session")
def scores():
    return pd.DataFrame({"participant": NAMES, "$y^$ <i>": np.arange(len(NAMES)) % 5})


@pytest.fixture(scope="session")
def colour(colour_trials, scores):
    """Two models fitted to people, under a label and with a score, all awkwardly named."""
    options = {"label": "_$z^$<u>", "wmc": scores, "effort": 0.5, "jobs": 1, "progress": False}
    return fitwm.fit(colour_trials, [Items(), "mixture2"], **options)
