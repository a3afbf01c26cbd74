"""What a model gives the fitter: its parameters, each trial's log-likelihood and a simulator.

A model sees one person's checked table (see `fitwm.tasks.trials`), or parts of several people's if
it has `independent_trials`. Subclass `ExactModel` if the likelihood has a formula, and
`SimulatedModel` if it is an average over simulations.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fitwm.models.parameters import Bounds, Derived, Parameter, Values
from fitwm.models.variants import variant_body
from fitwm.tasks.trials import Reading

Floats = NDArray[Any]  # of either precision
LikelihoodKind = Literal["exact", "sequential", "marginal", "simulated"]


def is_own_code(kind: type) -> bool:
    """Whether a user wrote this class."""
    return not kind.__module__.startswith("fitwm.")


class Model(ABC):
    """Stateless: all that a result depends on arrives as arguments."""

    name: ClassVar[str]
    task: ClassVar[str]
    title: ClassVar[str] = ""  # for legends, if the name with spaces will not do
    summary: ClassVar[str]
    citation: ClassVar[str] = ""  # full references, one on each line, the main source first
    # For the methods text: where the model departs from the one that it cites.
    departures: ClassVar[str] = ""
    parameters: ClassVar[tuple[Parameter, ...]]
    # Quantities that follow from the parameters, and can be reported as they are.
    derived: ClassVar[tuple[Derived, ...]] = ()
    # The functions that `variant` can replace.
    steps: ClassVar[tuple[str, ...]] = ()
    # Raise it when the numbers change, so that stored fits are not reused.
    version: ClassVar[int] = 1
    # The model whose random numbers a simulation uses, if this one is that with other defaults.
    variant_of: ClassVar[str] = ""
    # Whether a `fit` that names no model includes it.
    by_default: ClassVar[bool] = True
    # Whether it overrides `strategies`.
    has_strategies: ClassVar[bool] = False
    # Whether a trial (in a learning task, a problem) has the same likelihood whatever else is in
    # the table. Only then may it be given parts of a table, or several people's trials at once.
    independent_trials: ClassVar[bool] = False
    # The columns that it reads besides the task's own, which the result folder then keeps.
    columns: ClassVar[tuple[str, ...]] = ()
    # The methods that a user can override and still inherit `independent_trials` and `batched`.
    safe_to_override: ClassVar[frozenset[str]] = frozenset(
        {"refusal", "check", "regions", "strategies", "starts_for", "first_guess"}
    )

    def __init_subclass__(cls, **options: Any) -> None:
        """What was claimed of a model's code is not inherited by a user's change to that code."""
        super().__init_subclass__(**options)
        for claim in "independent_trials", "batched":
            if getattr(cls, claim, False) and cls._overridden_since(claim):
                setattr(cls, claim, False)
        if cls._overridden_since("derived") - set(cls.steps):
            cls.derived = ()
        if "name" in vars(cls) and "title" not in vars(cls) and is_own_code(cls):
            cls.title = ""

    @classmethod
    def _overridden_since(cls, attribute: str) -> set[str]:
        """The methods that users have replaced below the class that sets this attribute."""
        depth = next(k for k, kind in enumerate(cls.__mro__) if attribute in vars(kind))
        return {
            name
            for k, kind in enumerate(cls.__mro__[:depth])
            for name in vars(kind).keys() - cls.safe_to_override
            if is_own_code(kind) and not name.startswith("__")
            if any(callable(getattr(base, name, None)) for base in cls.__mro__[k + 1 :])
        }

    @classmethod
    def variant(
        cls,
        name: str,
        *,
        add: Parameter | Iterable[Parameter] = (),
        free: str | Iterable[str] = (),
        fix: str | Iterable[str] | Mapping[str, Any] = (),
        drop: str | Iterable[str] = (),
        **steps: Any,
    ) -> type[Self]:
        """A new model, which differs from this one as stated.

        add    New parameters, which replaced steps find in `values`.
        free   Names of parameters to fit.
        fix    {name: value}, or names to hold at their defaults.
        drop   Names of parameters that can be switched off, or that only a replaced step used.
        steps  New functions for any of `cls.steps`. Here the variant may also state its `title`,
               `summary`, `citation`, `departures`, `columns`, `derived`, `version`, `batched`
               and `independent_trials`.
        """
        body = variant_body(cls, name, add, free, fix, drop, steps)
        names = {parameter.name for parameter in body["parameters"]}
        gone = {parameter.name for parameter in cls.parameters} - names
        body.setdefault("derived", tuple(d for d in cls.derived if gone.isdisjoint(d.needs)))
        # It belongs to the caller's module, as if that had a class statement.
        body["__module__"] = sys._getframe(1).f_globals.get("__name__", "__main__")
        return type(name, (cls,), body)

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

    def strategies(
        self, data: Any, draws: Sequence[Values], rng: np.random.Generator, reading: Reading
    ) -> pd.DataFrame:
        """What the person was doing on each trial, given draws from their posterior.

        The columns are `uses_<feature>` and, for a model of rules, `rule` and `p_rule`.
        """
        raise NotImplementedError


class ExactModel(Model):
    # The search goes on past this many starts until two of them agree on the best value.
    n_starts: ClassVar[int] = 2
    # Whether `log_p` also takes values with a row for each of many draws, shaped (draws, 1) or
    # (draws, trials), and then returns draws x trials. They may be float32. Fits are then far
    # quicker.
    batched: ClassVar[bool] = False
    # Whether it computes in single precision, so that the search must take larger steps.
    is_single_precision: ClassVar[bool] = False
    # Whether the population should try an emulator first, as for a simulated model.
    is_costly: ClassVar[bool] = False

    def starts_for(self, table: pd.DataFrame) -> int:
        """Override it to search less widely where each evaluation is costly."""
        return self.n_starts

    def first_guess(self, data: Any) -> Values:
        """Each trial's values near the highest peak, if the model can find them by itself.

        They assume that the parameters are freed and varied as by default. One start then serves.
        """
        return {}

    @abstractmethod
    def log_p(self, data: Any, values: Values) -> Floats:
        """Each trial's log probability (log density per radian); 0 on a time-out."""


class SimulatedModel(Model):
    # The least effort that a run is worth making with, and the most that one may be given.
    min_effort: ClassVar[float] = 1.0
    max_effort: ClassVar[float] = 16.0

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
        simulations is in proportion to `effort`; the fitter chooses it from the noise. It pools
        independent runs, so exp(log p) must be an unbiased estimate: for each trial, or under
        a sequential likelihood for each problem's product.
        """

    def run_once(
        self, data: Any, values: Values, rng: np.random.Generator, effort: float
    ) -> Floats:
        """`run` at these values alone. Override it if that is cheaper."""
        return self.run(data, values, rng, effort)(values)

    def runs(
        self, data: Any, values: Values, rng: np.random.Generator, effort: float, n: int
    ) -> Floats:
        """n independent `run_once`, as runs x trials. Override it if they can share some work."""
        return np.array([self.run_once(data, values, rng, effort) for _ in range(n)])
