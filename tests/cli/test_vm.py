# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The harness itself: a run that went wrong must never pass."""

import runpy
import subprocess

import pytest


@pytest.fixture
def vm(root):
    def run(command, option="--no-module"):
        arguments = [root / "scripts/vm", "--harts", "1", option, command]
        return subprocess.run(arguments, capture_output=True, check=False)

    return run


def test_only_the_commands_output_and_status_come_back(vm, tmp_path):
    result = vm(f"printf 'a\\r\\0\\377'; echo \"it's\" >&2; ls Makefile >{tmp_path}/file; exit 3")
    assert (result.stdout, result.stderr, result.returncode) == (b"a\r\0\xff", b"it's\n", 3)
    assert (tmp_path / "file").read_text() == "Makefile\n"


def test_kernel_warning_fails_the_run_even_if_the_log_is_cleared(vm):
    result = vm("echo '<4>WARNING: planted' >/dev/kmsg; dmesg -c >/dev/null")
    assert result.returncode == 125
    assert b"WARNING: planted" in result.stderr


def test_a_message_is_excused_only_while_it_is_expected(vm):
    # The kernel logs an error for each unknown option.
    result = vm(
        """echo 'vm: expect first|second' >/dev/kmsg
        /bin/mount -t tmpfs -o first x /run 2>/dev/null
        echo 'vm: expect' >/dev/kmsg
        /bin/mount -t tmpfs -o second x /run 2>/dev/null"""
    )
    assert result.returncode == 125
    assert b"second" in result.stderr
    assert b"first" not in result.stderr


@pytest.mark.parametrize("ending", ["reboot -f", "echo c >/proc/sysrq-trigger"])
def test_guest_that_goes_down_fails_the_run_and_leaves_its_motor_safe(vm, ending):
    result = vm(
        f"""tests/driver/rig/load
        hrpinnctl loop models/speed_pi.plant --ports models/motor_rig.ports --hold target=100 \\
            >/dev/null &
        until [ $(cat /sys/kernel/debug/hrpinn_rig/duty) != 0 ]; do kill -0 $! || exit; done
        {ending}""",
        "--icount",
    )
    assert result.returncode == 125
    assert b"going down with enable 0 and duty 0," in result.stderr, result.stderr


@pytest.mark.parametrize(
    ("output", "status", "expected"),
    [
        ("1..2\nok 1\nok 2 # SKIP no counters\n", 0, (1, 0, 1)),
        ("1..1\nnot ok 1 # SKIP as cmocka writes it\n1..1\nok 1\n", 0, (1, 0, 1)),
        ("1..0 # SKIP nothing to do\n", 0, (0, 0, 1)),
        ("1..2\nok 1\nnot ok 2\n", 0, (1, 1, 0)),
        ("1..2\nok 1\n", 0, (1, 1, 0)),
        ("ok 1\n", 0, (1, 1, 0)),
        ("1..1\nok 1\n", 139, (1, 1, 0)),
        ("", 0, (0, 1, 0)),
    ],
)
def test_counting(root, output, status, expected):
    result = runpy.run_path(str(root / "scripts/test"))["read_tap"]("name", output, status, 0)
    assert (result.passed, result.failed, result.skipped) == expected
