"""Every speed ratio, from one run. Needs the `benchmark` extra, a git clone and two free cores.

python -m analyses.benchmark [PART ...]
"""

import json
import sys
from importlib import import_module

import pandas as pd
from threadpoolctl import threadpool_limits

from analyses.publish import RESULTS, put_table

PARTS = ("nuts", "search", "released", "mixtures", "particle_filter", "svgp", "scaling")


def main() -> None:
    """Each ratio has both its sides from one part. Parts that are not named keep their rows."""
    (folder := RESULTS / "benchmark").mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:] or PARTS:
        measure = import_module(f"analyses.benchmarks.{part}").measure
        with threadpool_limits(1):
            (folder / f"{part}.json").write_text(json.dumps(measure()))
    kept = [path for part in PARTS if (path := folder / f"{part}.json").exists()]
    table = pd.DataFrame(row for path in kept for row in json.loads(path.read_text()))
    table["target"] = [f"{target:,g}x" for target in table["target"]]
    table["ratio"] = [
        f"{ratio:,.{2 if ratio < 3 else ratio < 100:d}f}x" for ratio in table["ratio"]
    ]
    put_table("speed", "benchmark", table.rename(columns={"ratio": "measured"}))


if __name__ == "__main__":
    main()
