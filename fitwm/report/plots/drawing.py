"""What the plots share: a grid of panels, colours, and text that is never read as mathematics."""

import zlib
from collections.abc import Sequence
from math import ceil
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from fitwm.models.registry import all_models
from fitwm.report.provenance import caveats
from fitwm.report.tables.layout import printable
from fitwm.results.results import Results
from fitwm.stats.context import PEOPLE

PANEL_GAP = 0.06
PAGE_WIDTH = 7.0  # inches
# Okabe and Ito's colours and then Paul Tol's, which colour-blind readers can tell apart.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288"),
    *("#999933", "#882255", "#44AA99", "#AA4499", "#663333", "#888888"),
)
SYMBOLS = {
    "n_particles": "Particles, $L$",
    "n_inducing": "Inducing points, $R$",
    "n_slots": "Slots, $K$",
}
DASHES = ("-", "--", ":", "-.")


def literal(name: object, longest: int = 40) -> str:
    """A user's name for something, as Matplotlib must be given it to draw it as typed."""
    text = printable(name)
    if len(text) > longest:
        text = f"{text[: (longest - 1) // 2]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")


def panels(
    count: int, *, columns: int = 3, height: float = 2.2, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure that pyplot knows nothing of, with `count` panels in even rows."""
    rows = ceil(max(count, 1) / columns)
    columns = ceil(max(count, 1) / rows)
    width = PAGE_WIDTH if columns > 1 else 5.0
    figure = Figure((width, 0.8 + rows * height), layout=ConstrainedLayoutEngine(wspace=PANEL_GAP))
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in range(max(count, 1), len(axes)):
        axes[spare].remove()
        axes[spare - columns].tick_params(labelbottom=True)
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8)
    return figure, axes[: max(count, 1)]


def label_axes(figure: Figure, x: str, y: str) -> None:
    figure.supxlabel(x, fontsize=10)
    figure.supylabel(y, fontsize=10)


def with_caveats(figure: Figure, results: Results) -> Figure:
    """A figure travels without its page, so it says itself when its data are made up."""
    if sentences := caveats(results.data):
        figure.set_figheight(max(figure.get_figheight(), 1.9))
        strip = 0.12 * len(sentences) / figure.get_figwidth()
        figure.set_layout_engine("constrained", rect=(0, 0, 1 - strip, 1), wspace=PANEL_GAP)
        text = "\n".join(sentences)
        figure.text(0.998, 0.5, text, rotation=90, ha="right", va="center", size=6, color="0.35")
    return figure


def _built_in(results: Results, label: str) -> tuple[str, int, str]:
    """A label's model, that model's place among its task's, and its title."""
    name = results.run["models"].get(label, {}).get("model", label)
    known = [model for model in all_models() if model.task == results.data.task]
    for place, model in enumerate(known):
        if model.name == name:
            return name, place, model.title
    return name, len(known) + zlib.crc32(name.encode()), ""


def model_name(results: Results, label: str) -> str:
    """In words. A label that the user chose stays as it is."""
    name, _, title = _built_in(results, label)
    if label != name and not label.startswith(f"{name} "):
        return literal(label)
    return literal((title or _words(name)) + label.removeprefix(name))


def model_colour(results: Results, label: str) -> str:
    """The same in every figure of every run."""
    return COLOURS[_built_in(results, label)[1] % len(COLOURS)]


def parameter_name(column: str) -> str:
    name, bracket, level = column.partition("[")
    return (SYMBOLS.get(name) or literal(_words(name))) + literal(f" {bracket}{level}".rstrip())


def _words(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def source_style(results: Results, source: str) -> dict[str, Any]:
    """People are black dots. Variants of one model share its colour, and differ in their dashes."""
    if source == PEOPLE:
        return {"color": "black", "marker": "o", "markersize": 3.5, "linestyle": "", "zorder": 5}
    colour = model_colour(results, source)
    alike = [label for label in results.run["models"] if model_colour(results, label) == colour]
    dashes = DASHES[[*alike, source].index(source) % len(DASHES)]
    return {"color": colour, "linestyle": dashes, "linewidth": 1.3}


def add_legend(figure: Figure, results: Results, sources: Sequence[str]) -> None:
    names = ["People" if source == PEOPLE else model_name(results, source) for source in sources]
    fitting = int(figure.get_figwidth() / (0.55 + 0.065 * max(map(len, names), default=1)))
    rows = ceil(len(names) / max(fitting, 1))
    figure.set_figheight(figure.get_figheight() + 0.18 * rows)
    handles = [Line2D([], [], **source_style(results, source)) for source in sources]
    figure.legend(
        handles,
        names,
        loc="outside upper center",
        ncols=ceil(len(names) / rows),
        frameon=False,
        fontsize=8,
    )
