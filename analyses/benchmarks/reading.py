"""The time and memory of `fitwm.check` on simulated CSV files, beside pandas' bare parsing.

python -m analyses.benchmarks.reading
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import fitwm

EXAMPLES = {"category": "shj.csv", "colour": "colour.csv"}


def write_cohort(example: str, trials: int, path: Path) -> None:
    """The example's people again and again, under new names."""
    few = pd.read_csv(Path(__file__).parents[2] / "data" / example, dtype=str)
    copy, row = np.divmod(np.arange(trials), len(few))
    many = few.iloc[row]
    many.assign(participant=many["participant"] + "_" + copy.astype(str)).to_csv(path, index=False)


def cost(name: str, path: Path) -> tuple[float, float]:
    """CPU seconds and added bytes. Each reader gets a fresh process, and its imports for free."""
    read, process = fitwm.check if name == "fitwm" else pd.read_csv, psutil.Process()
    read(Path(__file__).parents[2] / "data" / path.name)
    peak = before = process.memory_info().rss
    start = time.process_time()
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read, path)
        while not reading.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    reading.result()
    return time.process_time() - start, peak - before


def race(path: Path) -> dict[str, str]:
    costs = {}
    for name in ("fitwm", "pandas"):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            costs[name] = np.median([fresh.submit(cost, name, path).result() for _ in range(3)], 0)
    seconds, memory = costs["fitwm"]
    return {
        "file": f"{path.stat().st_size / 1e6:.0f} MB",
        "CPU time": f"{seconds:.1f} s",
        "beside `pandas.read_csv`": f"{seconds / costs['pandas'][0]:.1f}x",
        "memory added": f"{memory / 1e6:,.0f} MB",
    }


def main() -> None:
    from analyses.publish import put_table

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for task, example in EXAMPLES.items():
            for trials in (100_000, 1_000_000):
                write_cohort(example, trials, path := Path(folder, example))
                rows.append({"task": task, "trials": f"{trials:,}", **race(path)})
    put_table("data", "reading", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
