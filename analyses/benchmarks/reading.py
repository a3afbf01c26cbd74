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


def cost(path: Path) -> dict[str, str]:
    check, process = fitwm.check, psutil.Process()
    peak = before = process.memory_info().rss
    start = time.process_time()
    with ThreadPoolExecutor(1) as thread:
        checking = thread.submit(check, path)
        while not checking.done():
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    checking.result()
    seconds = time.process_time() - start
    pd.read_csv(path)
    parsing = time.process_time() - start - seconds
    return {
        "file": f"{path.stat().st_size / 1e6:.0f} MB",
        "CPU time": f"{seconds:.1f} s",
        "beside `pandas.read_csv`": f"{seconds / parsing:.1f}x",
        "memory added": f"{(peak - before) / 1e6:,.0f} MB",
    }


def main() -> None:
    from analyses.publish import put_table

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for task, example in EXAMPLES.items():
            for trials in (100_000, 1_000_000):
                write_cohort(example, trials, path := Path(folder, example))
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
                    measured = fresh_process.submit(cost, path).result()
                rows.append({"task": task, "trials": f"{trials:,}", **measured})
    put_table("data", "reading", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
