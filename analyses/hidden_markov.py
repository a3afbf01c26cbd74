"""The filter at L = 1, fitted on its emulator, beside the exact hidden Markov model.

python -m analyses.hidden_markov
"""

import numpy as np
import pandas as pd

from analyses.publish import put_table, with_error
from tests.inference.hidden_markov import beside_the_hidden_markov_model

COHORTS = [(8, 1), (8, 2), (50, 3)]  # people, and a seed for their data and the fit


def row(n_people: int, seed: int) -> dict:
    results, misses, log_evidence = beside_the_hidden_markov_model(n_people, seed)
    found, error = results.comparison[["log_evidence", "log_evidence_se"]].iloc[0]
    determinism, lapse = np.sqrt(np.mean(misses**2, axis=1))
    return {
        "people": n_people,
        "`determinism`": f"{determinism:.2f}",
        "`lapse`": f"{lapse:.2f}",
        "error in the log evidence": with_error(found - log_evidence, error, 1),
    }


if __name__ == "__main__":
    put_table("recovery", "hidden-markov", pd.DataFrame(row(*cohort) for cohort in COHORTS))
