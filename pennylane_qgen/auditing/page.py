"""An audit as one HTML page."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import jinja2

from ..studies.verdicts import p_text
from .figures import as_file


def render_page(audit: Any, questions: Mapping[str, str]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"p": p_text, "f": "{:z.2f}".format, "count": "{:,}".format}
    # As an image, a figure can neither run code nor disturb the page.
    figures = {
        name: base64.b64encode(as_file(figure, "svg")).decode()
        for name, figure in audit.figures().items()
    }
    settings = json.dumps(audit.settings, indent=1, ensure_ascii=False)
    template = environment.get_template("report.html.jinja")
    return template.render(audit=audit, questions=questions, figures=figures, settings=settings)
