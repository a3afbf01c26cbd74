"""Slots against signal detection, and the reliability of K, on three change-detection data sets.

python -m analyses.change_study
"""

import pandas as pd

import fitwm
from analyses import study_tables
from analyses.publish import RESULTS, put_table

PAGE = "studies"
DATA = ["rouder2008", "adam2015", "rhodes2018"]


def main() -> None:
    comparisons, capacities, halves = [], [], []
    for name in DATA:
        results, named = fitwm.fit(name, cv=True, out=RESULTS / name), {"data": f"`{name}`"}
        comparisons.append(study_tables.comparison(results).assign(**named))
        capacities.append(results.population.assign(**named))
        halves += [
            fitwm.reliability(RESULTS / name, models="fixed_capacity", population=kind).assign(
                **named
            )
            for kind in ("independent", "correlated")
        ]
    put_table(PAGE, "change-comparison", pd.concat(comparisons).set_index("data").reset_index())
    slots, halves = (pd.concat(t).query("parameter == 'n_slots'") for t in (capacities, halves))
    put_table(PAGE, "change-capacity", study_tables.population(slots, "data"))
    put_table(PAGE, "change-halves", study_tables.halves(halves, "data"))


if __name__ == "__main__":
    main()
