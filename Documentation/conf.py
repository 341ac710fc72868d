# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Sphinx settings for the manual."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

project = "hrpinn"
extensions = ["command_help"]
highlight_language = "none"
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}
