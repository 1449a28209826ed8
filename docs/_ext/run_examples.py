"""Runs each Python block of a Markdown page, and shows what it printed underneath."""

import contextlib
import io
import re
import tempfile

import matplotlib.pyplot as plt
from sphinx.application import Sphinx

_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def with_outputs(page: str, name: str) -> str:
    """The blocks of a page share their variables, as the cells of a notebook do."""
    namespace = {"__name__": "__main__"}

    def run(block: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block[1], name, "exec"), namespace)
        if not printed.getvalue():
            return block[0]
        return f"{block[0]}\n\n```{{code-block}} text\n:class: output\n\n{printed.getvalue()}```"

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        page = _BLOCK.sub(run, page)
    plt.close("all")
    return page


def _on_source_read(app: Sphinx, name: str, source: list[str]) -> None:
    if str(app.env.doc2path(name)).endswith(".md"):
        source[0] = with_outputs(source[0], name)


def setup(app: Sphinx) -> None:
    app.connect("source-read", _on_source_read)
