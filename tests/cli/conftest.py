# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Fixtures shared by the command-line tests."""

import fcntl
import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    """The top of the checkout."""
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The directory that make built into."""
    return ROOT / os.environ.get("HRPINN_BUILD", "build")


@pytest.fixture(scope="session")
def hrpinn(build):
    """The Python package, as "make python" builds it. Child processes can import it too."""
    with open(build / "python.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(
            ["make", "-s", f"O={os.path.relpath(build, ROOT)}", "python"], cwd=ROOT, check=True
        )
    sys.path.insert(0, str(build / "python"))
    os.environ["PYTHONPATH"] = str(build / "python")
    return importlib.import_module("hrpinn")


@pytest.fixture(scope="session")
def corpus():
    """The directory of other people's models and logs; skips the test without it."""
    path = os.environ.get("HRPINN_CORPUS")
    if not path:
        pytest.skip("HRPINN_CORPUS is not set")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def ctl(build):
    """ctl("run", model, "--steps", 3) runs hrpinnctl and returns its CompletedProcess.

    The test fails unless the exit status is `status` (0 by default; None accepts any but a crash).
    Other keywords go to subprocess.run(); by default the output is text, and the working
    directory the top of the checkout.
    """

    def run(*args, status=0, **options):
        options = {"cwd": ROOT, "text": True, "timeout": 300, **options}
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [str(word) for word in (build / "bin" / "hrpinnctl", *args)]
        result = subprocess.run(command, check=False, **options)
        expected = (0, 1, 2) if status is None else (status,)
        assert result.returncode in expected, f"{' '.join(command)}\n{result.stderr}"
        return result

    return run
