"""What a model gives the fitter: its parameters, each trial's log-likelihood and a simulator.

A model sees one person's checked table (see `fitwm.tasks.trials`), or some whole problems or
some colour trials of it. Subclass `ExactModel` if the likelihood has a formula, and
`SimulatedModel` if it is an average over simulations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Values = Mapping[str, Any]
Bounds = tuple[float, float]
LikelihoodKind = Literal["exact", "sequential", "marginal", "simulated"]


@dataclass(frozen=True)
class Parameter:
    """A number that can be fitted, or a setting that cannot.

    bounds     The range searched when it is free. None makes it a setting.
    free       Whether it is fitted by default. `default` is then the first guess.
    limits     The values that make sense at all; without it, `bounds`.
    usual      The range that `recover` draws people from; without it, a band round `default`.
    log        Search on log(value + offset). Give an offset where the lower bound is 0.
    ladder     Marks the model's capacity: a whole number, profiled over these rungs.
    choices    The allowed values of a setting that is not a number.
    per_trial  The model also accepts an array with one value for each trial, and a trial's
               value affects that trial's likelihood alone.
    vary_by    A column whose levels each get their own value by default.
    affects    Given a table, a flag or a mask of the trials that this parameter bears on.
               Where it bears on none it keeps its default, is reported empty and is not counted.
    typical    Given the other parameters' values, where this one tends to lie. The search is
               centred there, which straightens a ridge; it does not change the maximum.
    """

    name: str
    description: str
    default: Any
    bounds: Bounds | None = None
    free: bool = True
    limits: Bounds | None = None
    usual: Bounds | None = None
    log: bool = False
    offset: float = 0.0
    ladder: tuple[int, ...] = ()
    choices: tuple[Any, ...] = ()
    per_trial: bool = False
    vary_by: str | None = None
    # A function that was sent to a worker is a copy, which would not compare equal.
    affects: Callable[[pd.DataFrame], Any] | None = field(default=None, compare=False)
    typical: Callable[[Values], float] | None = field(default=None, compare=False)

    @property
    def is_free(self) -> bool:
        return self.free and self.bounds is not None


def defaults(parameters: Iterable[Parameter]) -> dict[str, Any]:
    return {parameter.name: parameter.default for parameter in parameters}


class Model(ABC):
    """Stateless: all that a result depends on arrives as arguments."""

    name: ClassVar[str]
    task: ClassVar[str]
    summary: ClassVar[str]
    citation: ClassVar[str] = ""
    parameters: ClassVar[tuple[Parameter, ...]]
    # Raise it when the numbers change, so that stored fits are not reused.
    version: ClassVar[int] = 1
    # Whether a `fit` that names no model includes it.
    by_default: ClassVar[bool] = True

    def refusal(self, table: pd.DataFrame) -> str | None:
        """Why the model cannot be fitted to these trials, if it cannot."""
        return None

    def check(self, values: Values) -> None:  # noqa: B027
        """Raise `InputError` if these settings cannot be used."""

    def prepare(self, table: pd.DataFrame) -> Any:
        """Turn a table into the `data` that the other methods receive. Runs once a fit."""
        return table

    def likelihood_kind(self, values: Values) -> LikelihoodKind:
        return "exact"

    def regions(self, table: pd.DataFrame) -> list[dict[str, Bounds]]:
        """Boxes to search one by one, for a likelihood with known kinks or several peaks."""
        return [{}]

    @abstractmethod
    def simulate(self, data: Any, values: Values, rng: np.random.Generator) -> Floats:
        """One simulated person's outcome on every trial: a 0/1 response, or an error."""

    def expect(self, data: Any, values: Values, rng: np.random.Generator) -> Floats:
        """That same person's P(response is 1), or absolute error; by default just as they fell."""
        return np.abs(self.simulate(data, values, rng))


class ExactModel(Model):
    # The search goes on past this many starts until two of them agree on the best value.
    n_starts: ClassVar[int] = 2

    def first_guess(self, data: Any) -> Values:
        """Each trial's values near the highest peak, if the model can find them by itself.

        They assume that the parameters are freed and varied as by default. One start then serves.
        """
        return {}

    @abstractmethod
    def log_p(self, data: Any, values: Values) -> Floats:
        """Each trial's log probability (log density per radian); 0 on a time-out."""


class SimulatedModel(Model):
    # The most effort that one of the eight runs of a final score may be given.
    max_effort: ClassVar[float] = 2.0
    # The least that a run is worth making with; rungs too poor to carry weight get this.
    min_effort: ClassVar[float] = 1.0
    # Whether a run is precise only near the readout values that it was given. The search then
    # simulates again wherever it moves them to.
    steered: ClassVar[bool] = False

    def likelihood_kind(self, values: Values) -> LikelihoodKind:
        return "simulated"

    def readout_parameters(self, values: Values) -> frozenset[str]:
        """The parameters that can change without simulating again."""
        return frozenset()

    @abstractmethod
    def run(
        self, data: Any, values: Values, rng: np.random.Generator, effort: float
    ) -> Callable[[Values], Floats]:
        """Simulate, and return each trial's log-likelihood as a function of the values.

        The function is smooth in the readout parameters and ignores the others. The number of
        simulations is in proportion to `effort`; 1 is enough to search with. The fitter pools
        independent runs, so exp(log p) must be an unbiased estimate: for each trial, or under
        a sequential likelihood for each problem's product.
        """

    def run_once(
        self, data: Any, values: Values, rng: np.random.Generator, effort: float
    ) -> Floats:
        """`run` at these values alone. Override it if that is cheaper."""
        return self.run(data, values, rng, effort)(values)
