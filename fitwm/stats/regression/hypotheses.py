"""Statements about a population, such as `kappa[valid] > kappa[neutral]`: read, and weighed.

The names are taken out first. What is left is parsed as arithmetic, and never run as code.
"""

import ast
import csv
import re
from collections.abc import Callable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

from fitwm.design.formula import MAX_LENGTH
from fitwm.design.names import Quantity
from fitwm.errors import InputError
from fitwm.inference.posterior import spread_of
from fitwm.models.contract import Floats
from fitwm.stats.regression.bayes_factors import bayes_factors, matching_variance, tail_probability
from fitwm.stats.regression.estimates import NATURAL, PRIOR_DRAWS, Estimates
from fitwm.wording import in_prose, level_name, listing

FUNCTIONS: dict[str, Any] = {
    **{"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "abs": np.abs},
    **{"logit": logit, "inv_logit": expit},
}
_OPERATORS: dict[type, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.float_power, ast.USub: np.negative, ast.UAdd: np.positive},
}
_SIGNS = {ast.Gt: 1, ast.GtE: 1, ast.Lt: -1, ast.LtE: -1, ast.Eq: 0}
_LEVELS = r'(?:\s*\[((?:"[^"]*"|[^]"])*)\])?'
_EXAMPLE = 'It has the form "kappa[valid] > kappa[neutral]", with one of >, < and =.'


class UnknownNameError(InputError):
    """Another model may have the name."""


class Hypothesis(NamedTuple):
    """`sign` is 1 if the left side is said to be larger, -1 if smaller, and 0 if they are equal."""

    text: str
    sides: tuple[ast.expr, ast.expr]
    sign: int
    quantities: dict[str, Quantity]  # by the name that stands for each in the sides

    @classmethod
    def read(cls, text: str, estimates: Estimates) -> Hypothesis:
        heads = {
            one._replace(cell=()).name(): one._replace(cell=()) for one in estimates.quantities
        }
        compact = {name.replace(" ", ""): head for name, head in heads.items()}
        spaced = (
            r"\s*".join(map(re.escape, name)) for name in sorted(compact, key=len, reverse=True)
        )
        quantities: dict[str, Quantity] = {}

        def stand_in(match: re.Match[str]) -> str:
            name, head = f"_{len(quantities)}", compact["".join(match[1].split())]
            quantities[name] = _in_cell(head, match[2], estimates)
            return name

        pattern = rf"(?<![\w.])({'|'.join(spaced)})(?![\w:]){_LEVELS}"
        rest = re.sub(pattern, stand_in, text[:MAX_LENGTH].replace("`", ""))
        words = re.findall(r"(?<![\w.])[^\W\d][\w:]*", re.sub(r"\[.*?\]", "", rest))
        if unknown := [word for word in words if word not in (*quantities, *FUNCTIONS)]:
            raise UnknownNameError(
                f"In {text!r}, {unknown[0]} was not fitted. Choose from: {listing(heads, 30)}."
            )
        try:
            match ast.parse(re.sub(r"(?<![<>!])==?", "==", rest).strip(), mode="eval").body:
                case ast.Compare(left, [relation], [right]) if type(relation) in _SIGNS:
                    if quantities and len(text) <= MAX_LENGTH:
                        return cls(text, (left, right), _SIGNS[type(relation)], quantities)
        except SyntaxError, ValueError:
            pass
        raise InputError(f"The hypothesis {text!r} cannot be read. {_EXAMPLE}")

    def weigh(self, estimates: Estimates) -> dict[str, Any]:
        """A lone name and a lone number are in natural units. All else is on the names' scales."""
        scales = dict.fromkeys(map(estimates.scale, self.quantities.values()))
        [lone, *others] = self.quantities.values()
        is_lone = not others and not lone.slope and any(isinstance(s, ast.Name) for s in self.sides)

        def as_it_is(number: Any) -> Any:
            return number

        place = self._placed(lone, estimates) if is_lone and NATURAL not in scales else as_it_is
        gap, prior = (self._gap(source.mean, place) for source in (estimates, estimates.prior))
        if not np.isfinite(gap).all():
            raise InputError(
                f"{self.text!r} has no value in some draws. Take logs only of positives."
            )
        if np.ptp(gap) < 1e-9:
            raise InputError(f"The model itself settles {self.text!r}, so the data cannot test it.")
        shown = gap
        if is_lone:
            scales = {NATURAL: None}
            shown = np.array(estimates.typical(lone))
            shown = self._gap(lambda _: shown, as_it_is)
        estimate, *ends = shown if is_lone else spread_of(shown)
        row = {"hypothesis": self.text, "estimate": estimate, "low": min(ends), "high": max(ends)}
        is_plain = not any(isinstance(n, ast.Call) for side in self.sides for n in ast.walk(side))
        row["scale"] = (
            next(iter(scales)) if is_lone or (is_plain and len(scales) == 1) else "as written"
        )
        return row | self._evidence(gap, prior, estimates)

    def _placed(self, quantity: Quantity, estimates: Estimates) -> Callable[[Any], Any]:
        axis = estimates.design.spec.axes[quantity.parameter]

        def place(number: Any) -> Any:
            if not axis.low < number < axis.high:
                raise InputError(
                    f"In {self.text!r}, {number:g} does not lie between the bounds of "
                    f"{quantity.parameter}, {axis.low:g} and {axis.high:g}. To test a value at a "
                    "bound, fit again with it fixed there by --set, and compare the two fits."
                )
            return axis.place(number)

        return place

    def _gap(self, read: Callable[[Quantity], Floats], place: Callable[[Any], Any]) -> Floats:
        """The left side less the right. A side that is a mere number goes through `place`."""
        values = {name: read(quantity) for name, quantity in self.quantities.items()}
        with np.errstate(all="ignore"):
            left, right = (self._value(side, values) for side in self.sides)
            return (left if np.ndim(left) else place(left)) - (
                right if np.ndim(right) else place(right)
            )

    def _value(self, node: ast.expr, values: dict[str, Floats]) -> Any:
        match node:
            case ast.Name(name) if name in values:
                return values[name]
            case ast.Constant(int() | float() as number):
                return float(str(number))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](*(self._value(n, values) for n in (left, right)))
            case ast.UnaryOp(operator, operand) if type(operator) in _OPERATORS:
                return _OPERATORS[type(operator)](self._value(operand, values))
            case ast.Call(ast.Name(name), [argument], []) if name in FUNCTIONS:
                return FUNCTIONS[name](self._value(argument, values))
        raise InputError(
            f"The hypothesis {self.text!r} cannot be read. It may have numbers, + - * / **, and "
            f"{in_prose(FUNCTIONS)}."
        )

    def _evidence(self, gap: Floats, prior: Floats, estimates: Estimates) -> dict[str, Any]:
        weights, drawn = estimates.normal_prior(prior), prior[-PRIOR_DRAWS:]
        drawn = drawn[np.isfinite(drawn)]
        z = 0.0 if weights is None else prior[0] / np.linalg.norm(weights)
        note = (
            "" if weights is not None else "the Bayes factor is rough, since its prior is simulated"
        )
        if self.sign:
            rarer = max(tail_probability(gap, estimates.freedom) / 2, 1e-300)
            odds = ((1 - rarer) / rarer) ** (self.sign * np.sign(np.median(gap)))
            before: float = ((self.sign * drawn > 0).sum() + 1) / (
                (self.sign * drawn <= 0).sum() + 1
            )
            if weights is not None:
                before = max(ndtr(self.sign * z), 1e-300) / max(ndtr(-self.sign * z), 1e-300)
            return {"probability": odds / (1 + odds), "bf10": odds / before, "note": note}
        variance = matching_variance(drawn) if weights is None else weights @ weights
        if not variance > 0:
            return {"note": "no Bayes factor, since the prior itself has many draws just there"}
        factor = bayes_factors(gap[:, None], np.array([[variance]]), estimates.freedom)["bf10"]
        factor *= np.exp(-(z**2) / 2)
        return {"probability": 1 / (1 + factor), "bf10": factor, "note": note}


def _in_cell(head: Quantity, typed: str | None, estimates: Estimates) -> Quantity:
    """Levels are those of any of the factors, in any order, and can be written `cue=valid`."""
    if typed is None:
        return head
    [words] = csv.reader([" ".join(typed.splitlines())], skipinitialspace=True)
    own = [one for one in estimates.quantities if one._replace(cell=()) == head]

    def fits(word: str, pair: tuple[str, Any]) -> bool:
        level, factor = level_name(pair[1]), estimates.factor_name(pair[0])
        return word.strip() == level or [w.strip() for w in word.split("=", 1)] == [factor, level]

    choices = [cell for one in own for cell in permutations(one.cell, len(words))]
    found = [cell for cell in choices if all(map(fits, words, cell, strict=True))]
    in_order = [one.cell for one in own if one.cell in found]
    if not found or not words:
        names = listing((one.name() for one in own), 12)
        raise UnknownNameError(f"There is no {head.name()}[{typed}]. Choose from: {names}.")
    if not in_order and len(set(map(frozenset, found))) > 1:
        factor, level = found[0][0]
        raise InputError(
            f"{head.name()}[{typed}] could mean several cells. Name the factor too, as in "
            f"{head.name()}[{estimates.factor_name(factor)}={level_name(level)}]."
        )
    return head._replace(cell=(in_order or found)[0])
