"""What a user can state about a table. Each option takes command-line text or Python values."""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from fitwm.errors import InputError
from fitwm.typed import as_list, pairs, spell, split_commas

COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_CONDITION = re.compile(r"(?s)(.*?)(!=|[<>]=?|==?)(.*)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Condition(NamedTuple):
    """Rows whose `column` has one of `values` (=) or none (!=), or compares so with one number."""

    column: str
    relation: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        quoted = (
            '"{}"'.format(v.replace('"', '""')) if set(v) & set(',"') else v for v in self.values
        )
        return f"{self.column}{self.relation}{','.join(quoted)}"


@dataclass(frozen=True)
class TableOptions:
    """`fitwm.check` describes each option.

    missing      Pairs a column, or None for every column, with a code.
    shared_with  Set if the same options also serve another table, to that table's plain headers.
                 An option that is of no use here is then no mistake.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[tuple[str | None, str], ...] = ()
    where: tuple[Condition, ...] = ()
    sheet: str | None = None
    header: tuple[str, ...] = ()
    file_name: str | None = None
    ignore: tuple[str, ...] = ()
    constant: Mapping[str, str] = field(default_factory=dict)
    recode: tuple[tuple[str, str, str], ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    time_outs: tuple[Condition, ...] = ()
    accept: tuple[str, ...] = ()
    encoding: str | None = None
    shared_with: frozenset[str] | None = None

    @classmethod
    def of(cls, **given: Any) -> TableOptions:
        if unknown := [name for name in given if name not in _PARSERS]:
            raise InputError(f"There is no option {unknown[0]!r} here. See `help(fitwm.check)`.")
        return cls(**{name: _PARSERS[name](v) for name, v in given.items() if v is not None})

    @property
    def given(self) -> list[str]:
        return [name for name in _PARSERS if getattr(self, name)]

    @property
    def codes(self) -> list[str]:
        """The missing codes that hold in every column."""
        return [code for column, code in self.missing if column is None]

    @property
    def named_columns(self) -> list[str]:
        """The columns that some option makes, or whose contents it is about."""
        entries = (*self.missing, *self.where, *self.recode, *self.time_outs)
        return [
            *(str(entry[0]) for entry in entries if entry[0]),
            *(*self.constant, *self.levels, *self.keep, *self.file_name_fields),
            *split_commas(self.columns.get("participant")),
        ]

    @property
    def file_name_fields(self) -> list[str]:
        return re.findall(r"\{([^{}]+)\}", self.file_name or "")


def flag_of(name: str) -> str:
    """How the command line spells an option."""
    singular = {"columns": "column", "responses": "response"}
    return "--" + singular.get(name, name).replace("_", "-")


def conditions(given: Any, flag: str = "--where") -> tuple[Condition, ...]:
    if isinstance(given, Mapping):
        return tuple(
            Condition(str(column), "=", _spelled(as_list(values)) or ("",))
            for column, values in given.items()
        )
    return tuple(
        item if isinstance(item, Condition) else _condition(str(item), flag)
        for item in ([given] if isinstance(given, Condition) else as_list(given))
    )


def _condition(text: str, flag: str) -> Condition:
    if not (found := _CONDITION.fullmatch(text)) or not found[1].strip():
        raise InputError(
            f'{flag} takes the form phase=test, phase!=a,b or, in quotes, "set_size>=4", '
            f"not {text!r}."
        )
    column, relation, values = found.groups()
    if relation in COMPARISONS and not _NUMBER.fullmatch(values.strip()):
        raise InputError(f"{flag} {text}: {relation} takes one number, with a decimal point.")
    listed = tuple(split_commas(values)) or ("",)
    return Condition(column.strip(), relation.replace("==", "="), listed)


def _spelled(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(spell(value).strip() for value in values)


def _columns(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):  # several columns may make up the participant
        given = {ours: ",".join(_spelled(as_list(theirs))) for ours, theirs in given.items()}
    return pairs("--column", "participant=subject", given)


def _missing(given: Any) -> tuple[tuple[str | None, str], ...]:
    if isinstance(given, Mapping):
        return tuple((str(c), code) for c, v in given.items() for code in _spelled(as_list(v)))
    split = (code.rpartition("=") for code in _spelled(as_list(given)))
    return tuple((column.strip() or None, code.strip()) for column, _, code in split)


def _recodings(given: Any) -> tuple[tuple[str, str, str], ...]:
    if isinstance(given, Mapping):
        changes = {str(c): pairs("--recode", "OLD=NEW", change) for c, change in given.items()}
        return tuple((c, old, new) for c in changes for old, new in changes[c].items())
    found: dict[tuple[str, str], str] = {}
    for item in as_list(given):
        column, _, change = str(item).partition(":")
        old, equals, new = (part.strip() for part in change.rpartition("="))
        if not equals:
            raise InputError(f"--recode takes the form cue:Retro=valid, not {item!r}.")
        if found.setdefault((column.strip(), old), new) != new:
            raise InputError(f"--recode gives {column}:{old} two values. Keep one.")
    return tuple((column, old, new) for (column, old), new in found.items())


def _levels(given: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(given, Mapping):
        given = pairs("--levels", "delay=short,long", given)
    found = {
        str(column): _spelled(split_commas(v) if isinstance(v, str) else as_list(v))
        for column, v in given.items()
    }
    for column, levels in found.items():
        if len(set(levels)) < max(len(levels), 1):
            raise InputError(f"--levels {column}: name each level once.")
    return found


def _file_name(given: Any) -> str:
    fields = TableOptions(file_name=str(given)).file_name_fields
    if not fields or len(set(fields)) < len(fields):
        raise InputError(
            '--file-name takes the form "{participant}_run{session}", with each column once, '
            f"not {given!r}."
        )
    return str(given)


_PARSERS: dict[str, Any] = {
    "columns": _columns,
    "missing": _missing,
    "where": conditions,
    "sheet": spell,
    "header": lambda given: tuple(split_commas(given)),
    "file_name": _file_name,
    "ignore": lambda given: _spelled(as_list(given)),
    "constant": partial(pairs, "--constant", "set_size=6"),
    "recode": _recodings,
    "levels": _levels,
    "keep": lambda given: _spelled(as_list(given)),
    "time_outs": partial(conditions, flag="--time-outs"),
    "accept": lambda given: tuple(split_commas(given)),
    "encoding": str,
}
TABLE_OPTIONS = tuple(_PARSERS)
