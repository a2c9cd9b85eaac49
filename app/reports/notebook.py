"""A design as a notebook shows it."""

from collections.abc import Mapping
from typing import Any

import jinja2

from neurogate.golden.design import Model
from neurogate.reports.words import in_percent, text

_TEMPLATE = """\
<table>
<caption>A {{ kind }} of {{ inputs }} inputs{% for fact in facts %}, {{ fact }}{% endfor %}\
</caption>
<tr>{% for key in keys %}<th>{{ key | replace("_", " ") }}</th>{% endfor %}</tr>
{% for row in rows %}<tr>{% for entry in row %}<td>{{ entry }}</td>{% endfor %}</tr>
{% endfor %}</table>
"""
_HEADLINES = ("accuracy", "r2", "agreement", "error", "rms_error")


def layers_table(model: Model, report: Mapping[str, Any]) -> str:
    layers, figures = model.describe(), in_percent(report)
    keys = list(dict.fromkeys(key for layer in layers for key in layer))
    return jinja2.Template(_TEMPLATE, autoescape=True).render(
        kind=model.kind,
        inputs=text(model.input.size),
        facts=[f"{k.replace('_', ' ')} {text(figures[k])}" for k in _HEADLINES if k in figures],
        keys=keys,
        rows=[[text(layer.get(key)) for key in keys] for layer in layers],
    )
