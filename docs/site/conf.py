"""Sphinx's settings for `make docs`."""

from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexers

project = html_title = "mesa-reciprocity"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
# Docstrings mark names with single backticks, as the manual does.
default_role = "code"
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_member_order = "bysource"
lexers["csv"] = TextLexer()
