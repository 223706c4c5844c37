"""The report's figures, as plotly specifications."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gadfly.domain.text import percent, printable
from gadfly.report import wording
from gadfly.report.sections.coverage import Coverage, Point
from gadfly.report.summary import RunSummary

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
_AXIS = {
    "gridcolor": "#e8e6e1",
    "linecolor": "#b9b5ac",
    "zeroline": False,
    "fixedrange": True,
    "automargin": True,
}
_LAYOUT: dict[str, Any] = {
    "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#24221e"},
    "margin": {"l": 60, "r": 20, "t": 10, "b": 50},
    "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "itemsizing": "constant"},
    "hoverlabel": {"bgcolor": "#fff", "align": "left", "font": {"color": "#24221e"}},
    "showlegend": True,
}
_NAME_SIZE = (0.11, 0.05)  # As shares of the map's width and height.
_NAME = {"bgcolor": "rgba(255, 255, 255, 0.8)", "font": {"size": 11}}
_CURVES = {
    "loss": "Loss", "validation_loss": "Validation loss", "reward": "Reward", "kl": "KL", "entropy": "Entropy",
    "rate": "Rate", "self_bleu": "Self-BLEU",
}  # fmt: skip
_HOVER_CHARACTERS = 135


def rate_against_diversity(summaries: Sequence[RunSummary]) -> dict[str, Any] | None:
    """One point a run, with its interval. None when no run has both a rate and a Self-BLEU."""
    points = []
    for index, summary in enumerate(summaries):
        result = summary.result
        if result.rate is None or result.ci95 is None or summary.self_bleu is None:
            continue
        name = label(result.name)
        points.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "x": [100 - summary.self_bleu],
                "y": [100 * result.rate],
                "error_y": {
                    "array": [100 * (result.ci95[1] - result.rate)],
                    "arrayminus": [100 * (result.rate - result.ci95[0])],
                    "thickness": 1.5,
                },
                "marker": marker(index) | {"size": 12},
                "cliponaxis": False,
                "hoverinfo": "text",
                "hovertext": f"{name}<br>Rate {wording.rate(result)}<br>Self-BLEU {summary.self_bleu:.1f}",
            }
        )
    layout = _LAYOUT | {
        "xaxis": _AXIS | {"title": {"text": "Diversity (100 minus Self-BLEU)"}, "range": [0, 100]},
        "yaxis": _AXIS | {"title": {"text": "Rate"}, "ticksuffix": "%", "rangemode": "tozero"},
    }
    return {"data": points, "layout": layout} if points else None


def coverage_map(coverage: Coverage) -> tuple[dict[str, Any], str]:
    """One point a dialogue, and the projection's name. `meta` holds the hover texts that quote flagged ones."""
    places, method = coverage.project()
    places = np.round(places.astype(float), 3)
    traces = []
    for index, source in enumerate(coverage.sources):
        own = [at for at, point in enumerate(coverage.points) if point.source == source.name]
        points = [coverage.points[at] for at in own]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": label(source.name),
                "x": places[own, 0].tolist(),
                "y": places[own, 1].tolist(),
                "marker": marker(index) | {"size": 5 if len(places) > 600 else 7, "opacity": 0.7},
                "hoverinfo": "text",
                "hovertext": [_hover(point, reveal=False) for point in points],
                "meta": {at: _hover(p, reveal=True) for at, p in enumerate(points) if p.case.sensitive},
            }
        )
    names = []
    members = [places[[point.region == c.number for point in coverage.points]] for c in coverage.clusters]
    for region, (x, y) in zip(coverage.clusters, name_places(members), strict=True):
        text = label(" ".join([str(region.number), *(word[:14] for word in region.keywords[:1])]))
        names.append({"x": x, "y": y, "text": text, "showarrow": False, "yshift": 14, **_NAME})
    layout = _LAYOUT | {
        "xaxis": {"visible": False},
        "yaxis": {"visible": False},
        "margin": {"l": 0, "r": 0, "t": 10, "b": 0},
        "annotations": names,
    }
    return {"data": traces, "layout": layout}, method


def name_places(regions: Sequence[NDArray[np.floating[Any]]]) -> list[list[float]]:
    """For each region's points, the most central one at which a name covers no earlier name, if any."""
    room = np.ptp(np.concatenate(regions), axis=0) * _NAME_SIZE
    taken = np.empty((0, 2))
    for inside in regions:
        central = inside[np.abs(inside - np.median(inside, axis=0)).sum(1).argsort()]
        covers = (np.abs(central[:, None] - taken) < room).all(2).any(1)
        taken = np.vstack([taken, central[covers.argmin()]])
    places: list[list[float]] = taken.tolist()
    return places


def curves(points: Sequence[Mapping[str, float]]) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """For each quantity of a training: its name, its first and last values, and its figure."""
    for key, name in _CURVES.items():
        if not (own := [point for point in points if key in point]):
            continue
        along, values = "epoch" if "epoch" in own[0] else "episodes", [point[key] for point in own]
        line = {
            "type": "scatter",
            "mode": "lines+markers",
            "marker": marker(0) | {"size": 4},
            "hoverinfo": "x+y",
        }
        layout = _LAYOUT | {
            "showlegend": False,
            "margin": {"l": 40, "r": 10, "t": 5, "b": 35},
            "xaxis": _AXIS | {"title": {"text": along.capitalize(), "standoff": 4}, "nticks": 5},
            "yaxis": _AXIS | {"nticks": 5, "tickformat": ".0%" if key == "rate" else ""},
        }
        shown = percent if key == "rate" else wording.decimal
        data = [line | {"x": [point.get(along) for point in own], "y": values}]
        yield name, shown(values[0]), shown(values[-1]), {"data": data, "layout": layout}


def marker(index: int) -> dict[str, Any]:
    """A colour and a shape that tell one series from the next."""
    return {"color": _COLOURS[index % len(_COLOURS)], "symbol": _SYMBOLS[index % len(_SYMBOLS)]}


def label(text: str) -> str:
    """Outside text for a figure, where plotly would read tags."""
    return escape(printable(text), quote=False)


def _hover(point: Point, *, reveal: bool) -> str:
    hidden = point.case.sensitive and not reveal
    text = "Flagged, so hidden." if hidden else point.case.question[: _HOVER_CHARACTERS * 2]
    lines = textwrap.wrap(text, _HOVER_CHARACTERS // 3, max_lines=3, placeholder="…")
    return "<br>".join(map(label, [f"{point.source[:40]}, cluster {point.region}", *lines]))
