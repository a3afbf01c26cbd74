"""How often do `effects` and `predict` cry wolf? Whole simulated studies in which nothing differs.

python -m analyses.null_studies
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import fitwm
from analyses.publish import put_table, with_error

N_STUDIES, N_PEOPLE = 60, 20
PEOPLE = {"kappa": (5, 20), "guess_rate": (0.05, 0.4)}


def study(seed: int) -> dict[str, float]:
    design = {"task": "colour", "set_sizes": 4, "n_trials": 160}
    trials = fitwm.simulate("mixture2", n=N_PEOPLE, params=PEOPLE, seed=seed, **design)
    trials["condition"] = np.resize(["a", "b"], len(trials))
    trials["group"] = np.where(pd.factorize(trials["participant"])[0] % 2, "young", "old")
    vary = dict.fromkeys(PEOPLE, ("none", "condition"))
    results = fitwm.fit(trials, "mixture2", vary=vary, seed=seed, jobs=1, progress=False)
    table = fitwm.effects(results, group="group").query("kind != 'mean'")
    claimed = ((table["low"] > 0) | (table["high"] < 0)).groupby(table["kind"]).mean()
    return {
        **{f"{kind}s whose interval excludes 0": share for kind, share in claimed.items()},
        "Bayes factors above 3": (table["bf10"] > 3).mean(),
        "statistics outside their predictive band": results.predictive["outside"].mean(),
    }


if __name__ == "__main__":
    shares = 100 * pd.DataFrame(Parallel(-1)(map(delayed(study), range(1, N_STUDIES + 1))))
    rows = [{"share of": k, "%": with_error(v.mean(), v.sem(), 1)} for k, v in shares.items()]
    put_table("recovery", "null", pd.DataFrame(rows))
