"""Sphinx's settings. Build with `sphinx-build -W docs _site`."""

import re

import jaxgt

project = "jaxgt"
release = jaxgt.__version__
html_title = f"jaxgt {release}"
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["wide.css"]
html_show_copyright = html_show_sourcelink = False

extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon", "sphinx_copybutton"]
templates_path = exclude_patterns = ["_templates"]
myst_heading_anchors = 3
smartquotes_action = "D"  # straight quotes, since most are around Python's strings
default_role = "code"
copybutton_exclude = ".linenos, .gp, .go"

autodoc_mock_imports = ["gymnasium", "gymnax"]  # optional, and slow to load
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # most name private types, and the docstrings give the shapes
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_attr_annotations = False
strip_signature_backslash = True  # or `lambda_` loses its underscore


def _skip_plumbing(app, what, name, member, skip, options):
    """Leaves out fields, which a class's docstring lists, and what tuples and exceptions add."""
    is_method = callable(member) and not isinstance(member, type)
    is_ours = (getattr(member, "__module__", None) or "").startswith("jaxgt")
    return skip or not (isinstance(member, property) or (is_method and is_ours))


def _link_pages(app, what, name, member, options, lines):
    """Makes links of the pages that docstrings name."""
    lines[:] = [re.sub(r"docs/([\w-]+)\.md", r":doc:`/\1`", line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", _link_pages)
    app.connect("autodoc-skip-member", _skip_plumbing)
