# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Instruction counts in the stock guest: the ways into the kernel, and the bound on sections."""

import csv
import os
import subprocess

import pytest

MODELS = ["models/duffing_mlp_tiny.safetensors", "models/vdp_kan_very_small.safetensors"]


@pytest.fixture(scope="module")
def guest(root):
    """One boot: the benchmark on stdout, the selftest of sections on stderr and in the status."""
    command = f"$HRPINN_BUILD/bench/ways_in {' '.join(MODELS)}; "
    command += "$HRPINN_BUILD/tests/kselftest/sections >&2"
    return subprocess.run(
        ["scripts/vm", "--icount", command],
        cwd=root,
        env={**os.environ, "HRPINN_ICOUNT": "1"},
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.fixture(params=MODELS)
def cost(request, guest):
    rows = {row.pop("model"): row for row in csv.DictReader(guest.stdout.splitlines())}
    assert request.param in rows, guest.stderr
    return {way: float(count) for way, count in rows[request.param].items()}


def test_no_section_outlasts_its_bound(guest):
    assert guest.returncode == 0, guest.stderr


def test_a_single_step_adds_at_most_500_instructions(cost):
    assert cost["step_ioctl"] - cost["empty_ioctl"] - cost["bare_step"] <= 500


def test_returning_every_state_adds_a_tenth_or_what_storing_and_copying_take(cost):
    """Two stores, their copy and a share of the section are more than a tenth of a tiny step."""
    assert cost["every_state"] - cost["bare_step"] <= max(0.1 * cost["bare_step"], 6.5)
