# SPDX-License-Identifier: GPL-2.0 OR MIT
"""to_casadi(), in the Python that HRPINN_PEER_PYTHON names."""

import os
import subprocess

import pytest


@pytest.mark.skipif("HRPINN_PEER_PYTHON" not in os.environ, reason="needs a Python with CasADi")
@pytest.mark.parametrize(
    "check",
    [
        "rollouts_are_reproduced",
        "jacobians_are_those_of_linearize",
        "delays_parameters_rates_and_outputs",
        "a_filter_and_a_bare_network_are_formulas_too",
        "the_manuals_example_reaches_its_goal",
    ],
)
def test_casadi(hrpinn, root, check):
    command = [os.environ["HRPINN_PEER_PYTHON"], "tests/cli/casadi_checks.py", check]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
