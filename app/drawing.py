"""A design's network as an SVG picture."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from neurogate.golden.circuit import Circuit
from neurogate.golden.design import Model
from neurogate.golden.errors import InputError
from neurogate.golden.files import PathLike, atomic_file
from neurogate.golden.hopfield import Hopfield
from neurogate.golden.network import Network

_SHOWN = 12  # neurons of a layer
_COLUMN, _ROW, _RADIUS, _MARGIN = 190, 36, 9, 90
_POSITIVE, _NEGATIVE, _PRODUCT, _UNKNOWN = "#2166ac", "#d6604d", "#1b7837", "#888888"


@dataclass(frozen=True)
class _Column:
    size: int
    caption: list[str]


@dataclass(frozen=True, eq=False)
class _Links:
    """Between two columns: `weights[to, from]`, coloured by sign unless a `colour` is given."""

    source: int
    target: int
    weights: np.ndarray
    colour: str | None = None


def draw(model: Model, path: PathLike) -> None:
    """A column per layer, and a line per weight; a dashed line carries the last step's value."""
    if Path(path).suffix.lower() != ".svg":
        raise InputError(f"the drawing is an SVG picture: end the name {path} in .svg")
    columns = _columns(model)
    rows = min(_SHOWN, max(column.size for column in columns))
    width, bottom = _COLUMN * (len(columns) + 0.3), 2 * _MARGIN + _ROW * (rows - 1)
    svg = ElementTree.Element("svg", xmlns="http://www.w3.org/2000/svg")
    svg.attrib |= {"viewBox": f"0 0 {width:g} {bottom + 110}", "font-family": "sans-serif"}
    _add(svg, "rect", width="100%", height="100%", fill="white")
    places = [_places(index, column, bottom / 2) for index, column in enumerate(columns)]
    for links in _links(model, columns):
        _draw_links(svg, links, places[links.source], places[links.target])
    for column, centres in zip(columns, places, strict=True):
        for x, y in centres:
            _add(svg, "circle", cx=x, cy=y, r=_RADIUS, fill="white", stroke="black")
        count = f"{column.size} ({_SHOWN} shown)" if column.size > _SHOWN else str(column.size)
        for line, text in enumerate([column.caption[0], f"size {count}", *column.caption[1:]]):
            _text(svg, text, centres[0][0], bottom - 10 + 16 * line, bold=not line)
    _text(svg, "blue: positive, red: negative, green: product", width / 2, bottom + 80)
    _text(svg, "dashed: feedback", width / 2, bottom + 96)
    with atomic_file(path) as scratch:
        ElementTree.ElementTree(svg).write(scratch, encoding="utf-8")


def _columns(model: Model) -> list[_Column]:
    columns = [_Column(model.input.size, ["input"])]
    for row in model.describe():
        facts = [str(row[key]) for key in ("dynamics", "activation", "updates") if key in row]
        caption = [str(row.get("name", "neurons")), *(fact for fact in facts if fact != "none")]
        columns.append(_Column(row["neurons"], caption))
    return columns


def _links(model: Model, columns: list[_Column]) -> list[_Links]:
    if isinstance(model, Network):
        return [_Links(k, k + 1, layer.weights) for k, layer in enumerate(model.layers)]
    if isinstance(model, Hopfield):
        return [_Links(0, 1, np.eye(_SHOWN), _UNKNOWN), _Links(1, 1, model.weights)]
    if isinstance(model, Circuit):
        return _circuit_links(model)
    # The weights of a design that learns change on the chip.
    return [_Links(k, k + 1, np.ones((_SHOWN, _SHOWN)), _UNKNOWN) for k in range(len(columns) - 1)]


def _circuit_links(circuit: Circuit) -> list[_Links]:
    links, places = [], [slice(0, circuit.input.size), *circuit.places]
    for target, group in enumerate(circuit.groups, 1):
        plain, multiplied = np.zeros((2, group.size, len(circuit.formats)))
        plain[:, list(group.reads)] = group.weights[:, : len(group.reads)]
        for column, product in enumerate(group.products, len(group.reads)):
            multiplied[:, list(product.factors)] += np.abs(group.weights[:, [column]])
        for source, place in enumerate(places):
            links.append(_Links(source, target, plain[:, place]))
            links.append(_Links(source, target, multiplied[:, place], _PRODUCT))
    return links


def _places(index: int, column: _Column, middle: float) -> list[tuple[float, float]]:
    shown = min(column.size, _SHOWN)
    return [(_COLUMN * (index + 0.5), middle + _ROW * (k - (shown - 1) / 2)) for k in range(shown)]


def _draw_links(svg: ElementTree.Element, links: _Links, sources: list, targets: list) -> None:
    weights = links.weights[: len(targets), : len(sources)]
    reach = links.target - links.source
    for row, column in np.argwhere(weights).tolist():
        (x0, y0), (x1, y1) = sources[column], targets[row]
        if reach == 0:  # within a layer: a loop to the right going down, to the left going up
            out = math.copysign(45 + abs(y1 - y0) / 8, y1 - y0)
            bends = x0 + out, y0 - 30 * (y0 == y1), x1 + out, y1 + 30 * (y0 == y1)
        else:  # a skip arches over the layers between, and feedback under them
            arch = (-70 if reach > 1 else 70 * (reach < 0)) + 14 * (links.colour == _PRODUCT)
            bends = (2 * x0 + x1) / 3, (2 * y0 + y1) / 3 + arch
            bends += (x0 + 2 * x1) / 3, (y0 + 2 * y1) / 3 + arch
        _add(
            svg,
            "path",
            d=f"M{x0:g} {y0:g}C" + " ".join(f"{value:.1f}" for value in (*bends, x1, y1)),
            fill="none",
            stroke=links.colour or (_POSITIVE if weights[row, column] > 0 else _NEGATIVE),
            stroke_width=round(0.4 + 1.4 * abs(weights[row, column]) / np.abs(weights).max(), 2),
            stroke_dasharray="none" if reach > 0 else "5 3",
        )


def _text(svg: ElementTree.Element, text: str, x: float, y: float, *, bold: bool = False) -> None:
    style = {"text_anchor": "middle", "font_size": 12, "font_weight": "bold" if bold else "normal"}
    # XML has no way to hold control characters.
    _add(svg, "text", x=x, y=y, **style).text = "".join(filter(str.isprintable, text))


def _add(parent: ElementTree.Element, tag: str, **attributes: Any) -> ElementTree.Element:
    named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, named)
