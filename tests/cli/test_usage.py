# SPDX-License-Identifier: GPL-2.0 OR MIT
"""How a command is found and started, and what it suggests to a user who went wrong."""

import os

import pytest

PLANT = "models/pendulum.plant"

without_module = pytest.mark.skipif(os.path.exists("/dev/hrpinn"), reason="the module is loaded")


@pytest.mark.parametrize(("word", "nearest"), [("verfy", "verify"), ("simulat", "simulate")])
def test_a_misspelt_command_gets_the_nearest_of_both_programs(ctl, word, nearest):
    assert f'the nearest is "{nearest}"\n' in ctl(word, status=2).stderr


def test_training_threads_wait_without_spinning(ctl):
    error = ctl("train", "--help", env={"OMP_DISPLAY_ENV": "verbose"}).stderr
    assert "GOMP_SPINCOUNT = '0'" in error


@without_module
@pytest.mark.parametrize("words", [["list"], ["load", PLANT], ["unload", "x"], ["trace"]])
def test_no_backend_is_suggested_where_there_is_no_choice(ctl, words):
    error = ctl(*words, status=1).stderr
    assert "modprobe hrpinn" in error
    assert "--backend" not in error


@without_module
def test_a_loop_without_the_module_names_both_cures(ctl):
    error = ctl("loop", PLANT, "--cycles", 1, status=1).stderr
    assert "modprobe hrpinn" in error
    assert "--backend user" in error


@pytest.mark.parametrize("command", [["loop"], ["energy", "record"]])
def test_the_reference_is_not_offered_where_it_cannot_run(ctl, command):
    assert "reference" not in ctl(*command, "--help").stdout
    error = ctl(*command, PLANT, "--backend", "reference", status=2).stderr
    assert "expected kernel or user" in error


def test_a_missing_input_names_an_option_that_the_command_has(ctl):
    assert "--hold torque=VALUE" in ctl("linearize", PLANT).stderr
