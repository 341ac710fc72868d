# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Sphinx settings for the manual."""

project = "hrpinn"
highlight_language = "none"
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}
