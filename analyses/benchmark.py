"""Every speed ratio, from one run. Needs the `benchmark` extra and two free cores.

python -m analyses.benchmark
"""

import pandas as pd
from threadpoolctl import threadpool_limits

from analyses.benchmarks import mixtures, particle_filter, scaling, search, svgp
from analyses.publish import put_table


def main() -> None:
    with threadpool_limits(1):
        parts = (search, mixtures, particle_filter, svgp, scaling)
        rows = []
        for part in parts:
            print(f"Timing {part.__name__}", flush=True)
            rows += part.measure()
    table = pd.DataFrame(rows)
    table["target"] = [f"{target:,g}x" for target in table["target"]]
    table["ratio"] = [
        f"{ratio:,.{2 if ratio < 3 else ratio < 100:d}f}x" for ratio in table["ratio"]
    ]
    put_table("speed", "benchmark", table.rename(columns={"ratio": "measured"}))


if __name__ == "__main__":
    main()
