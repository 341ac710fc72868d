# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The kernel in the RISC-V guest prints what the in-process engine prints on this machine."""

import os
import shlex
import subprocess
from pathlib import Path

from test_programs import RELEASED
from trajectories import Duffing, write_plant

# Every elementary function, from ordinary arguments to those that take the slow paths.
FUNCTIONS = """step 0.01
integrator implicit
state clock, a, b
clock' = 1
a' = sin(314.159 * clock) - 1e4 * (a - tanh(3 * b))
b' = cos(a * 1e200) * 1e-200 + atan2(a, b - 1) - asin(tanh(b))
output far = sin(clock^30) + exp(-710 - a) * 1e300 + log(1e-320 * (2 + a)) + floor(1e6 * b)
output near = (2 + b^2)^a + tan(a) + mod(clock, 0.7) + a / sqrt(1 + b^2)
"""


def test_guest_and_host_print_identical_trajectories(ctl, root, tmp_path):
    models = [Duffing(tmp_path / "duffing.khrp").path]
    if corpus := os.environ.get("HRPINN_CORPUS"):
        models += sorted(Path(corpus).resolve().glob("khrp/*.khrp"))
    functions = tmp_path / "functions.plant"
    functions.write_text(FUNCTIONS)
    cases = [[model, "--state", "1,0.5"] for model in models]
    cases += [
        [models[0], "--state", "1,0.5", "--layers"],
        ["models/cartpole.plant", "--state", "angle=0.1", "--hold", "0.3"],
        ["models/tanks.plant", "--hold", "6"],
        ["models/axis.plant", "--hold", "2"],
        ["tests/fuzz/plant/version1.plant", "--hold", "2,0.75"],
        ["models/arm.plant", "--state", "1,-0.6,0.5,1", "--hold", "1,0.3"],
        ["models/cell.plant", "--hold=-1.5,10"],
        ["models/heater.plant", "--hold", "40", "--set", "L=12.3"],
        ["models/quadrotor.plant", "--hold", "1.85,1.86,1.84,1.85", "--set", "mass=0.7"],
        ["models/vehicle.plant"],
        [functions, "--state", "1.76e9,0.1,0.2"],
        *([f"tests/released/programs/{name}.program", *how] for name, how in RELEASED.items()),
        [write_plant(tmp_path, "step 0.1", "state x", "x' = 1 + x^2")],
    ]
    cases = [["run", *map(str, case), "--steps", "1000", "--quiet"] for case in cases]

    script = "".join(
        f"hrpinnctl {shlex.join(case)} >{tmp_path}/{i}.csv; echo $?\n"
        for i, case in enumerate(cases)
    )
    guest = subprocess.run([root / "scripts/vm", script], capture_output=True, text=True)
    assert guest.stdout.split() == ["0"] * (len(cases) - 1) + ["1"], guest.stderr
    assert guest.returncode == 0, guest.stderr
    for i, case in enumerate(cases):
        host = ctl(*case, "--backend", "user", status=None)
        assert (tmp_path / f"{i}.csv").read_text() == host.stdout, case
        assert host.stderr in guest.stderr
