"""What a user can state about a table. Each option takes command-line text or Python values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from fitwm.errors import InputError
from fitwm.typed import as_list, pairs, spell, split_commas


class Condition(NamedTuple):
    """Rows whose `column` has one of `values` or, unless `keep`, none of them."""

    column: str
    values: tuple[str, ...]
    keep: bool

    def __str__(self) -> str:
        quoted = (
            '"{}"'.format(v.replace('"', '""')) if set(v) & set(',"') else v for v in self.values
        )
        return f"{self.column}{'=' if self.keep else '!='}{','.join(quoted)}"


@dataclass(frozen=True)
class TableOptions:
    """`missing` pairs a column, or None for every column, with a code."""

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: tuple[tuple[str | None, str], ...] = ()
    where: tuple[Condition, ...] = ()
    sheet: str | None = None
    header: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    constant: Mapping[str, str] = field(default_factory=dict)
    recode: tuple[tuple[str, str, str], ...] = ()
    accept: tuple[str, ...] = ()
    encoding: str | None = None

    @classmethod
    def of(cls, **given: Any) -> "TableOptions":
        if unknown := [name for name in given if name not in _PARSERS]:
            raise InputError(f"There is no option {unknown[0]!r} here. See `help(fitwm.check)`.")
        return cls(**{name: _PARSERS[name](v) for name, v in given.items() if v is not None})

    @property
    def codes(self) -> list[str]:
        """The missing codes that hold in every column."""
        return [code for column, code in self.missing if column is None]

    @property
    def named_columns(self) -> list[str]:
        """The columns whose contents some option is about."""
        about = [
            entry[0] for entries in (self.missing, self.where, self.recode) for entry in entries
        ]
        return [*self.constant, *(str(column) for column in about if column)]


TABLE_OPTIONS = tuple(option.name for option in fields(TableOptions))


def conditions(given: Any) -> tuple[Condition, ...]:
    if isinstance(given, Mapping):
        return tuple(Condition(str(c), _spelled(as_list(v)), True) for c, v in given.items())
    found = []
    for item in as_list(given):
        column, equals, values = str(item).partition("=")
        if not equals or not column.removesuffix("!").strip():
            raise InputError(f"--where takes the form phase=test or phase!=a,b, not {item!r}.")
        listed = tuple(split_commas(values.removeprefix("="))) or ("",)
        found.append(Condition(column.removesuffix("!").strip(), listed, column[-1] != "!"))
    return tuple(found)


def _spelled(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(spell(value).strip() for value in values)


def _missing(given: Any) -> tuple[tuple[str | None, str], ...]:
    if isinstance(given, Mapping):
        return tuple((str(c), code) for c, v in given.items() for code in _spelled(as_list(v)))
    split = (code.rpartition("=") for code in _spelled(as_list(given)))
    return tuple((column.strip() or None, code.strip()) for column, _, code in split)


def _recodings(given: Any) -> tuple[tuple[str, str, str], ...]:
    if isinstance(given, Mapping):
        changes = {str(c): pairs("--recode", "OLD=NEW", change) for c, change in given.items()}
        return tuple((c, old, new) for c in changes for old, new in changes[c].items())
    found = []
    for item in as_list(given):
        column, _, change = str(item).partition(":")
        old, equals, new = change.rpartition("=")
        if not equals:
            raise InputError(f"--recode takes the form cue:Retro=valid, not {item!r}.")
        found.append((column.strip(), old.strip(), new.strip()))
    return tuple(found)


_PARSERS: dict[str, Any] = {
    "columns": lambda given: pairs("--column", "participant=subject", given),
    "missing": _missing,
    "where": conditions,
    "sheet": spell,
    "header": lambda given: tuple(split_commas(given)),
    "ignore": lambda given: _spelled(as_list(given)),
    "constant": lambda given: pairs("--constant", "set_size=6", given),
    "recode": _recodings,
    "accept": lambda given: tuple(split_commas(given)),
    "encoding": str,
}
