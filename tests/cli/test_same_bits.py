# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The kernel in the RISC-V guest prints what the in-process engine prints on this machine."""

import os
import shlex
import subprocess
from pathlib import Path

from trajectories import Duffing, write_plant


def test_guest_and_host_print_identical_trajectories(ctl, root, tmp_path):
    models = [Duffing(tmp_path / "duffing.khrp").path]
    if corpus := os.environ.get("HRPINN_CORPUS"):
        models += sorted(Path(corpus).resolve().glob("khrp/*.khrp"))
    cases = [[model, "--state", "1,0.5"] for model in models]
    cases += [
        [models[0], "--state", "1,0.5", "--layers"],
        ["models/cartpole.plant", "--state", "angle=0.1", "--hold", "0.3"],
        ["models/tanks.plant", "--hold", "6"],
        ["models/axis.plant", "--hold", "2"],
        ["tests/fuzz/plant/version1.plant", "--hold", "2,0.75"],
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
