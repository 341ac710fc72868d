# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The build backend for pip (PEP 517). make builds the package, and this packs it.

It needs only the standard library, so it works offline and in a bare virtual environment.
"""

import base64
import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from pathlib import Path

PROJECT = tomllib.loads(Path("pyproject.toml").read_text())["project"]
VERSION = re.findall(r"^VERSION := (\S+)", Path("Makefile").read_text(), re.MULTILINE)[0]
STEM = f"{PROJECT['name']}-{VERSION}"
TAG = "cp311-abi3-" + re.sub(r"\W", "_", sysconfig.get_platform())


def metadata() -> str:
    lines = ["Metadata-Version: 2.1", f"Name: {PROJECT['name']}", f"Version: {VERSION}"]
    lines += [f"Summary: {PROJECT['description']}", f"License: {PROJECT['license']['text']}"]
    lines += [f"Requires-Python: {PROJECT['requires-python']}"]
    lines += [f"Requires-Dist: {name}" for name in PROJECT["dependencies"]]
    return "".join(f"{line}\n" for line in lines)


def about() -> dict[str, bytes]:
    wheel = f"Wheel-Version: 1.0\nGenerator: hrpinn\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    files = {"METADATA": metadata().encode(), "WHEEL": wheel.encode()}
    files |= {
        path.name: path.read_bytes() for path in [Path("COPYING"), *Path("LICENSES").iterdir()]
    }
    return {f"{STEM}.dist-info/{name}": data for name, data in files.items()}


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    Path(metadata_directory, f"{STEM}.dist-info").mkdir()
    for name, data in about().items():
        Path(metadata_directory, name).write_bytes(data)
    return f"{STEM}.dist-info"


def package() -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as stage:
        # A newer compiler's new warning is no reason to fail an installation.
        options = [f"-j{os.cpu_count()}", f"PYTHON={sys.executable}", f"DESTDIR={stage}"]
        options += (
            [f"O={os.environ['HRPINN_BUILD']}"]
            if "HRPINN_BUILD" in os.environ
            else ["O=build/pip", "WERROR="]
        )
        subprocess.run(["make", "-s", *options, "python-bundle"], check=True)
        paths = sorted(path for path in Path(stage).rglob("*") if path.is_file())
        return {str(path.relative_to(stage)): path.read_bytes() for path in paths}


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    name, record = f"{STEM}-{TAG}.whl", f"{STEM}.dist-info/RECORD"
    files, lines = package() | about(), [f"{record},,\n"]
    for path, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{path},sha256={digest},{len(data)}\n")
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, data in (files | {record: "".join(lines).encode()}).items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory, f"{STEM}.tar.gz")
    extra = f"--add-virtual-file={STEM}/PKG-INFO:{metadata()}"
    subprocess.run(["git", "archive", f"--prefix={STEM}/", extra, "-o", path, "HEAD"], check=True)
    return path.name
