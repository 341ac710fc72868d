# SPDX-License-Identifier: GPL-2.0 OR MIT
"""pip builds a wheel that works away from the checkout."""

import os
import subprocess
import sys

CHECK = """
import hrpinn
model = hrpinn.parse("step 1\\nstate x\\nx' = 2")
assert model.rollout(1, steps=2).tolist() == [[1], [3], [5]]
hrpinn._ffi.library("train")
print(hrpinn.__version__)
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libhrpinn" in line})
"""


def test_a_wheel_brings_its_libraries(hrpinn, root, build, tmp_path):
    site = tmp_path / "site"
    environment = os.environ | {
        "HRPINN_BUILD": os.path.relpath(build, root),
        "PYTHONPATH": str(site),
    }
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-cache-dir"]
    subprocess.run(
        [*pip, "--no-build-isolation", "--target", site, root], env=environment, check=True
    )
    text = subprocess.check_output(
        [sys.executable, "-c", CHECK], env=environment, cwd=tmp_path, text=True
    )
    version, *libraries = text.split()
    assert (site / f"hrpinn-{version}.dist-info/METADATA").exists()
    assert [os.path.dirname(path) for path in libraries] == [str(site / "hrpinn/lib")] * 3
