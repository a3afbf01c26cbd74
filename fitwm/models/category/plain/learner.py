"""`Learner`: a category model as a state, a prediction and an update."""

import inspect
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from fitwm.errors import InputError
from fitwm.models.category.learners import (
    LIKELIHOOD,
    SIMULATED,
    HiddenLearner,
    Learners,
    Prepared,
    Stepwise,
    take_determinism,
)
from fitwm.models.category.plain import loops
from fitwm.models.category.plain.compiling import compiled
from fitwm.models.category.response import LAPSE, REPETITION
from fitwm.models.category.rival import determinism
from fitwm.models.category.sequence import Problem
from fitwm.models.contract import ExactModel, Floats, Model
from fitwm.models.parameters import Parameter, Values

RESPONSE_RULE = (determinism(2.0), LAPSE, REPETITION)
SLOW = "{name} could not be compiled, so it runs as plain Python, which is far slower. {reason}"
UNSEEDED = (
    "{name} gives different predictions for the same trials. If it is random, add a last argument "
    "`rng` to the steps that need it, and draw from that."
)
# What is known of each learner: above all its compiled loops, or why there are none.
_COMPILED: WeakKeyDictionary[Model, dict[Any, Any]] = WeakKeyDictionary()


class Learner(Stepwise):
    """Write `start`, `predict` and `update` for one person in one problem, in plain NumPy.

    fitwm adds the parameters `determinism`, `lapse` and `repetition`, the simulator and the
    likelihood. That is exact, unless a step takes a last argument `rng`. Then many learners are
    simulated, and weighted by the person's responses.
    """

    parameters: ClassVar[tuple[Parameter, ...]] = ()
    steps = ("start", "predict", "update")
    safe_to_override = Stepwise.safe_to_override.union(steps)
    # Whether `update` is also called on trials without feedback.
    learns_without_feedback: ClassVar[bool] = False
    # False runs it as plain Python, where `print` and a debugger work.
    is_compiled: ClassVar[bool] = True

    @abstractmethod
    def start(self, problem: loops.Layout, values: Values) -> Any:
        """The state before the first trial: an array or a number, or a tuple of them."""

    @abstractmethod
    def predict(self, state: Any, trial: loops.Shown, values: Values) -> Any:
        """Evidence for each label. Times `determinism`, it is the response's log odds."""

    @abstractmethod
    def update(self, state: Any, trial: loops.Answered, values: Values) -> Any:
        """The state after feedback. It may be the same one, changed in place."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Add the response rule, and the kind of likelihood that the steps call for."""
        if isinstance(cls.parameters, Parameter):  # a tuple's comma is easily forgotten
            cls.parameters = (cls.parameters,)
        steps = [getattr(cls, name) for name in Learner.steps]
        if not any(getattr(step, "__isabstractmethod__", False) for step in steps):
            is_random = any(map(_takes_rng, steps))
            if is_random and _Determined in cls.__mro__:
                raise InputError(
                    f"{cls.__name__} takes rng, and the learner that it derives from does not. "
                    "Give the first one an rng too, or derive this one from fitwm.Learner."
                )
            if not {_Determined, HiddenLearner} & {*cls.__mro__}:
                cls.__bases__ += (HiddenLearner if is_random else _Determined,)
            offered = RESPONSE_RULE if _Determined in cls.__mro__ else (*RESPONSE_RULE, LIKELIHOOD)
            taken = {*cls.constants, *(getattr(own, "name", None) for own in cls.parameters)}
            cls.parameters = (*cls.parameters, *(p for p in offered if p.name not in taken))
        super().__init_subclass__(**options)

    def prepare(self, table: pd.DataFrame) -> Prepared:
        _COMPILED.pop(self, None)  # a constant that it uses may have changed since the last fit
        return super().prepare(table)

    def plan(self, problem: Problem) -> loops.Plan:
        return loops.plan(problem)

    def learn(
        self, problem: Problem, plan: loops.Plan, values: Values, learners: Learners, key: np.uint64
    ) -> None:
        rng, records = np.random.default_rng(key), _records(self, values)[0]
        keys = rng.integers(2**64, size=len(problem.label), dtype=np.uint64)
        take_determinism(learners)
        _run(self, loops.follower, problem, loops.read_only(plan), records, learners, keys, rng)
        if learners.mode == SIMULATED and np.isnan(learners.probability).any():
            raise InputError(f"{self.name} cannot be simulated, since predict returned NaN.")


class _Determined(Stepwise, ExactModel):
    batched = is_costly = True

    def log_p(self, data: Prepared, values: Values) -> Floats:
        found = []
        for problem, plan, own in self.problems(data, values):
            records = _records(self, own)
            found.append(np.ones((len(records), len(problem.label))))
            arguments = problem, loops.read_only(plan), records
            _run(self, loops.scorer, *arguments, found[-1])
            if not _COMPILED[self].get("repeats itself"):
                _run(self, loops.scorer, *arguments, again := np.ones_like(found[-1]))
                if not np.array_equal(again, found[-1], equal_nan=True):
                    raise InputError(UNSEEDED.format(name=self.name))
                _COMPILED[self]["repeats itself"] = True
        with np.errstate(divide="ignore"):  # a repetition of 1 rules some responses out
            log_p = np.log(np.concatenate(found, axis=1))
        return log_p if any(np.ndim(value) == 2 for value in values.values()) else log_p[0]


def _takes_rng(step: Callable[..., Any]) -> bool:
    return "rng" in inspect.signature(step).parameters


def _with_rng(step: Callable[..., Any]) -> Callable[..., Any]:
    return step if _takes_rng(step) else lambda *arguments: step(*arguments[:-1])


def _records(model: Model, values: Values) -> np.ndarray:
    """Draws x (trials, or 1). Compiled code can index a record by name, as Python does a dict."""
    counts = {parameter.name for parameter in model.parameters if parameter.is_count}
    kinds: dict[str, Any] = {name: int if name in counts else float for name in sorted(values)}
    # Each width of text would be compiled apart.
    kinds |= {name: f"U{max(len(v), 32)}" for name, v in values.items() if isinstance(v, str)}
    shape = np.broadcast_shapes((1, 1), *{np.shape(value) for value in values.values()})
    records = np.empty(shape, np.dtype(list(kinds.items()), align=True))
    for name, value in values.items():
        records[name] = value
    return records


def _run(learner: Any, make_loop: Callable[..., Any], *arguments: Any) -> None:
    def plain() -> Any:
        steps = [_with_rng(getattr(learner, name)) for name in Learner.steps]
        return make_loop(*steps, learner.learns_without_feedback)

    known, kind = _COMPILED.setdefault(learner, {}), (make_loop, arguments[2].dtype)
    if kind not in known:
        own = {*dir(learner)} - {*dir(Learner), *dir(_Determined), *dir(HiddenLearner)}
        known[kind] = learner.is_compiled and compiled(
            plain(), arguments, learner, own | {*Learner.steps}
        )
    if not callable(known[kind]):
        plain()(*arguments)
        if known[kind]:
            warnings.warn(SLOW.format(name=learner.name, reason=known[kind]), stacklevel=1)
            known[kind] = False
        return
    try:
        known[kind](arguments)
    except Exception:
        plain()(*arguments)  # fails too, and says on which of the learner's lines
        raise
