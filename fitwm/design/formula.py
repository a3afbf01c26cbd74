"""A parameter's formula, as in brms: `kappa ~ cue + delay + (1 | participant)`.

`formulae` parses the text. What it finds is copied into `Node`s, of which only the listed
operators and functions have a meaning, so nothing is ever run as code.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from fitwm.errors import InputError
from fitwm.wording import in_prose

OPERATORS = ("+", "-", "*", "/", "**")
TRANSFORMS = ("log", "exp", "sqrt", "abs", "sin", "cos", "previous", "I")
KINDS = ("C", "mo", "poly")  # these say how a whole variable is coded
MAX_DEGREE = 5
MAX_LENGTH = 1000


class Node(NamedTuple):
    """A `column` or a `number`, or else an operator or a function with its arguments."""

    kind: str
    arguments: tuple[Any, ...]

    def __str__(self) -> str:
        if self.kind in ("column", "number"):
            return str(self.arguments[0])
        if self.kind not in OPERATORS:
            return f"{self.kind}({', '.join(map(str, self.arguments))})"
        parts = [f"({one})" if one.kind in OPERATORS else str(one) for one in self.arguments]
        return f" {self.kind} ".join(parts) if len(parts) > 1 else self.kind + parts[0]

    def columns(self, lagged: bool = True) -> Iterator[str]:
        """Those that it reads; without `lagged`, only those that it reads on this very trial."""
        if self.kind == "column":
            yield self.arguments[0]
        elif self.kind != "number" and (lagged or self.kind != "previous"):
            for argument in self.arguments:
                yield from argument.columns(lagged)

    @property
    def is_lagged(self) -> bool:
        return list(self.columns()) != list(self.columns(lagged=False))


Term = tuple[Node, ...]  # a product; the empty one is the intercept


class Formula(NamedTuple):
    """terms     Those that have a coefficient for the cohort.
    personal  Those that differ between people; None is every one that varies within them.
    crossed   Those that differ between the levels of another column, with that column.
    """

    parameter: str
    terms: tuple[Term, ...]
    personal: tuple[Term, ...] | None = None
    crossed: tuple[tuple[str, Term], ...] = ()

    @property
    def nodes(self) -> list[Node]:
        terms = (*self.terms, *(self.personal or ()), *(term for _, term in self.crossed))
        return list(dict.fromkeys(node for term in terms for node in term))

    @property
    def columns(self) -> list[str]:
        read = [name for node in self.nodes for name in node.columns()]
        return list(dict.fromkeys([*read, *(name for name, _ in self.crossed)]))


def column(name: str) -> Node:
    return Node("column", (name,))


def factor(name: str) -> Node:
    return Node("C", (column(name),))


def by_cell(parameter: str, factors: Sequence[str]) -> Formula:
    """What `--vary` is short for."""
    return Formula(parameter, (tuple(map(factor, factors)),))


@lru_cache
def parse_formula(text: str) -> Formula:
    from formulae.parser import Parser
    from formulae.resolver import Resolver
    from formulae.scanner import Scanner
    from formulae.terms.terms import Model

    example = 'A formula has the form "kappa ~ cue + delay"; a name with spaces goes in backticks.'
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"A formula can have {MAX_LENGTH:,} characters, and one has {len(text):,}."
        )
    try:
        parser = Parser(tokens := Scanner(text).scan())
        found = Resolver(parser.parse()).resolve()
        found = found if isinstance(found, Model) else Model(found)
        [response] = map(_variable, found.response.term.components)
        groups = [(_term(one.factor), _term(one.expr)) for one in found.group_terms]
        terms = tuple(map(_term, found.common_terms))
    except InputError as error:
        raise InputError(f"In the formula {text!r}: {error}") from None
    except Exception:  # the parser has no one type of error
        raise InputError(f"The formula {text!r} cannot be read. {example}") from None
    # The parser passes over both of these in silence.
    if not parser.at_end() or any(token.lexeme == "[" for token in tokens):
        raise InputError(f"The formula {text!r} cannot be read. {example}")
    if any(len(by) != 1 or by[0].kind != "column" for by in ((response,), *dict(groups))):
        raise InputError(f"In {text!r}, only one plain name can stand before ~ or after |.")
    if not terms and not groups:
        raise InputError(f"The formula {text!r} has no terms. To fix a parameter, use --set.")
    personal = tuple(term for (by,), term in groups if str(by) == "participant")
    crossed = tuple((str(by), term) for (by,), term in groups if str(by) != "participant")
    return Formula(str(response), terms, personal or None, crossed)


def _term(term: Any) -> Term:
    return tuple(map(_variable, getattr(term, "components", ())))


def _variable(component: Any) -> Node:
    if not hasattr(component, "call"):
        if not isinstance(component.name, str):
            raise InputError(f"{component.name} is not a column.")
        return column(component.name)
    call = component.call
    if call.callee not in KINDS:
        return _expression(call)
    inner, *rest = map(_expression, [*call.args, *call.kwargs.values()])
    if call.callee == "poly":
        if rest not in [[Node("number", (degree,))] for degree in range(1, MAX_DEGREE + 1)]:
            raise InputError(f"poly takes a column and a degree up to {MAX_DEGREE}: poly(x, 2).")
    elif rest:
        raise InputError(f"{call.callee} takes one column.")
    return Node(call.callee, (inner, *rest))


def _expression(lazy: Any) -> Node:
    if hasattr(lazy, "callee"):
        if lazy.callee not in TRANSFORMS or len(lazy.args) != 1 or lazy.kwargs:
            raise InputError(
                f"{lazy} has no meaning here. Each of {in_prose(TRANSFORMS)} takes one argument, "
                f"and {in_prose(KINDS)} can stand round those."
            )
        return Node(lazy.callee, (_expression(lazy.args[0]),))
    if hasattr(lazy, "symbol"):
        if lazy.symbol not in OPERATORS:
            raise InputError(f"{lazy.symbol} has no meaning here. Use {in_prose(OPERATORS, 'or')}.")
        return Node(lazy.symbol, tuple(map(_expression, lazy.args)))
    if hasattr(lazy, "name"):
        return column(lazy.name)
    if type(lazy.value) not in (int, float):
        raise InputError(f"{lazy.value!r} is neither a number nor a column.")
    return Node("number", (lazy.value,))
