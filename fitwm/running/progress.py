"""What a long run tells its user."""

import sys
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
_COUNTER = "{desc}, pass {n} over the cohort, {elapsed} so far"


@dataclass(frozen=True)
class Progress:
    shown: bool

    def say(self, text: str) -> None:
        if self.shown:
            print(text, flush=True)

    def bar(self, text: str, total: float, at_once: bool) -> Any:
        """A bar with the time left. Unless it is shown `at_once`, short work has none."""
        return _meter(
            at_once, total=total, desc=text, bar_format=_BAR, disable=not (self.shown and total)
        )

    def counter(self, text: str) -> Any:
        """A count of passes, for a search whose length is unknown."""
        return _meter(True, desc=text, bar_format=_COUNTER, disable=not self.shown)


def _meter(at_once: bool, **options: Any) -> Any:
    """In a log file, it is redrawn only now and then."""
    watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
    pause = 0.2 if watched else 10
    return tqdm(
        mininterval=pause,
        delay=0 if at_once else pause,
        leave=False,
        miniters=0,
        smoothing=0,
        **options,
    )
