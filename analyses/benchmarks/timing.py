"""What the benchmarks share."""

import time
from collections.abc import Callable
from typing import Any

QUIET = {"jobs": 1, "progress": False}


def timed(work: Callable, *arguments, **options) -> tuple[Any, float]:
    """The result, and the CPU time that it took."""
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def fastest(work: Callable, repeats: int) -> float:
    return min(timed(work)[1] for _ in range(repeats))


def row(work: str, beside: str, target: float, ratio: float, note: str) -> dict:
    print(f"{work}: {ratio:.2f}x; {note}", flush=True)
    return {"work": work, "beside": beside, "target": target, "ratio": ratio, "note": note}
