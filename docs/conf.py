"""Sphinx settings."""

import sys
from importlib.metadata import version as installed_version
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "_ext"))

project = "pennylane-qgen"
release = installed_version(project)

extensions = [
    "myst_parser",
    "run_examples",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "matplotlib.sphinxext.plot_directive",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "py:obj"
myst_heading_anchors = 3

html_theme = "furo"
html_title = project
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["output.css"]

autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
# Sphinx's own fields repeat or garble names that share a line, and drop the _ of `model_`.
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]

plot_formats = [("png", 70)]
plot_html_show_formats = False
plot_html_show_source_link = False

sphinx_gallery_conf = {
    "examples_dirs": "../tutorials",
    "gallery_dirs": "tutorials",
    "filename_pattern": r"\.py$",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
}

# These would share a file name with a function, on a disk that ignores case.
autosummary_filename_map = {
    "pennylane_qgen.generalization.Capacity": "capacity-result",
    "pennylane_qgen.zoo.Card": "card-result",
}
