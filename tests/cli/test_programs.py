# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Program files: those that release 0.1.0 wrote, and their listings."""

import io

import numpy as np
import pytest

# Beside each program lies what 0.1.0 printed for these options.
RELEASED = {
    "physics": ["--state", "3,0.5,0.1,0.2", "--hold", "0.7"],
    "quadrotor": ["--state", "0,0,1,2,-1,0.5,1,0,0,0,0.3,-0.2,0.4", "--hold", "1.875,1.75,1.875,2"],
    "regions": ["--state", "1,0.5"],
    "patches": ["--state", "1,0.5"],
    "layers": ["--state", "1,0.5", "--hold", "0.25"],
}


def floats(text):
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1).astype(np.float32)


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_program_gives_the_same_floats(ctl, root, name):
    program = root / f"tests/released/programs/{name}.program"
    found = ctl("run", program, *RELEASED[name], "--steps", 200, "--every", 40, "--backend", "user")
    assert np.array_equal(floats(found.stdout), floats(program.with_suffix(".csv").read_text()))


def test_dump_lists_a_model_and_its_program_alike(ctl, tmp_path):
    ctl("export", "models/speed_pi.plant", "--format", "program", "-o", tmp_path / "pi.program")
    listing = ctl("dump", "models/speed_pi.plant").stdout
    assert listing == ctl("dump", tmp_path / "pi.program").stdout
    assert listing.startswith("format 2,")
    assert "\ntunable kp = " in listing
    assert ctl("dump", "tests/released/programs/physics.program").stdout.startswith("format 1,")


def test_dump_names_the_op_that_the_verifier_refuses(ctl, root, tmp_path):
    image = bytearray((root / "tests/released/programs/physics.program").read_bytes())
    header, signal, op = 160, 56, 48
    image[header + 6 * signal + 2 * op] = 0xFF
    (tmp_path / "bad.program").write_bytes(image)
    refusal = ctl("dump", tmp_path / "bad.program", status=1)
    assert "op 2: an op's code is not known" in refusal.stderr
