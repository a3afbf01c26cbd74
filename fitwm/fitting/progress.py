"""What a long run tells its user."""

import sys
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


@dataclass(frozen=True)
class Progress:
    shown: bool

    def say(self, text: str) -> None:
        if self.shown:
            print(text, flush=True)

    def bar(self, total: float) -> Any:
        """A bar with the time left. In a log file, it is redrawn only now and then."""
        watched = (sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
        return tqdm(
            total=total,
            desc="Fitting",
            bar_format=_BAR,
            disable=not (self.shown and total),
            mininterval=0.2 if watched else 10,
            miniters=0,
            smoothing=0,
        )
