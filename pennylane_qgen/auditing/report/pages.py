"""A report as one HTML page, which needs no other file."""

import base64
import html
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jinja2

from ...studies.verdicts import number, p_text
from .figures import as_file, capitalized

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render_page(template: str, figures: Mapping[str, "Figure"], **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"p": p_text, "f": number, "count": "{:,}".format}
    environment.filters["capitalized"] = capitalized
    environment.filters["json"] = lambda value: json.dumps(value, indent=1, ensure_ascii=False)
    # As an image, a figure can neither run code nor disturb the page.
    images = {k: base64.b64encode(as_file(figure, "svg")).decode() for k, figure in figures.items()}
    return environment.get_template(template).render(images=images, **values)


def in_a_frame(page: str) -> str:
    """For a notebook. A frame keeps the page's styles and the notebook's apart."""
    style = "width: 100%; height: 48rem; border: 0; background: white"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
