# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The command-help directive: a section for each command, from the built hrpinnctl's --help."""

import os
import re
import subprocess
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

TOOL = Path(__file__).parents[1] / os.environ.get("HRPINN_BUILD", "build") / "bin" / "hrpinnctl"


def help_of(*words: str) -> str:
    environment = {"ARGP_HELP_FMT": "rmargin=92,no-dup-args-note"}
    return subprocess.check_output([TOOL, *words, "--help"], text=True, env=environment)


class CommandHelp(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        sections: list[nodes.Node] = []
        for command in sorted(re.findall(r"^  (\w+(?: \w+)?)  ", help_of(), re.MULTILINE)):
            section = nodes.section(ids=[nodes.make_id(f"hrpinnctl {command}")])
            section += nodes.title(text=command)
            section += nodes.literal_block(text=help_of(*command.split()))
            sections.append(section)
        return sections


def setup(app: Sphinx) -> None:
    app.add_directive("command-help", CommandHelp)
