"""Sphinx's settings. The site loads nothing from a network, and its search works from a folder."""

from sweeps import __version__

project = "ordersweep"
release = __version__
extensions = ["myst_parser"]
exclude_patterns = ["README.md"]  # index.rst includes it
myst_heading_anchors = 4  # as a repository's pages make them

html_theme = "furo"
html_title = f"ordersweep {release}"
html_show_copyright = False
smartquotes = False  # it would turn an option's two hyphens into a dash
html_show_search_summary = False  # a browser would refuse to fetch the pages from a folder
