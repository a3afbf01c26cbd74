"""Fills the HTML templates, escaping every value."""

from typing import Any

from jinja2 import Environment, PackageLoader

_TEMPLATES = Environment(
    loader=PackageLoader("fitwm.report"),
    autoescape=True,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def fill_template(name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(name).render(values)
