"""Which learners can be told apart?

python -m analyses.recovery
"""

import fitwm
from analyses.publish import RESULTS, put_table

LEARNERS = ["forgetful_filter", "rmc", "covis", "gcm"]
DESIGN = {"task": "shj", "types": (1, 2, 6), "blocks": 4, "ladder": (1, 2, 4)}

if __name__ == "__main__":
    out = RESULTS / "recovery-learners"
    study = fitwm.recover(LEARNERS, n=5, effort=0.1, people=30, out=out, **DESIGN)
    table = study.confusion.query("criterion == 'evidence'")
    put_table("recovery", "confusion", table[["true_model", "n", *LEARNERS]].round(2))
