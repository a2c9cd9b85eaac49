"""The templates in this folder."""

import re
from pathlib import Path
from typing import Any

import jinja2


def _cell(text: object) -> str:
    """Users' text stays text in a Markdown table."""
    return re.sub(r"([\\`*|<>\[\]&~]|\b_|_\b)", r"\\\1", " ".join(str(text).split()))


def render(template: str, **facts: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template(f"{template}.jinja").render(facts)
