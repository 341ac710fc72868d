# SPDX-License-Identifier: GPL-2.0 OR MIT
"""What "make install" leaves, and that man pages and completion follow --help."""

import os
import re
import subprocess

import pytest

PREFIX = "opt/plant"


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def make(root, build):
    def run(target, destination):
        objects = os.path.relpath(build, root)
        output(
            "make",
            "-s",
            f"O={objects}",
            target,
            f"DESTDIR={destination}",
            f"PREFIX=/{PREFIX}",
            cwd=root,
        )
        return destination / PREFIX

    return run


@pytest.fixture(scope="module")
def prefix(make, tmp_path_factory):
    return make("install", tmp_path_factory.mktemp("install") / "with space")


@pytest.fixture(scope="module")
def commands(ctl):
    names = re.findall(r"^  (\S+(?: \S+)?)  ", ctl("--help").stdout, re.MULTILINE)
    assert "doctor" in names
    return names


def complete(prefix, *words):
    script = """. "$1/share/bash-completion/completions/hrpinnctl.bash"; tool=$1/bin/hrpinnctl
        COMP_WORDS=(hrpinnctl "${@:2}"); COMP_CWORD=$(($# - 1))
        _hrpinnctl "$tool" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return output("bash", "-c", script, "-", prefix, *words).split()


def test_program_builds_with_pkg_config(prefix, tmp_path):
    (tmp_path / "prefix").symlink_to(prefix)
    flags = output(
        *("pkg-config", f"--define-variable=prefix={tmp_path}/prefix", "--cflags", "--libs"),
        "hrpinn",
        env={**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")},
    ).split()
    headers = sorted(path.name for path in prefix.glob("include/hrpinn/*.h"))
    source = "".join(f"#include <{name}>\n" for name in ["stdio.h", *headers])
    source += (
        'int main(void) { hrpinn_open_file("absent", HRPINN_BACKEND_USER); puts(hrpinn_error()); }'
    )
    program = tmp_path / "program"
    output("cc", "-Wall", "-Werror", "-o", program, "-xc", "-", *flags, input=source)
    assert "[libhrpinn.so.1]" in output("readelf", "-d", program)
    assert "absent" in output(program, env={"LD_LIBRARY_PATH": str(prefix / "lib")})


def test_library_needs_only_libc(prefix):
    needed = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", prefix / "lib/libhrpinn.so"))
    assert "libc.so.6" in needed
    assert all(re.match(r"lib[cm]\.so|ld-", name) for name in needed)


def test_every_option_is_in_the_man_page_and_completes(prefix, ctl, commands):
    index = (prefix / "share/man/man1/hrpinnctl.1").read_text()
    for command in commands:
        words = command.split()
        name = "-".join(["hrpinnctl", *words])
        page = (prefix / f"share/man/man1/{name}.1").read_text().replace("\\-", "-")
        usage = ctl(*words, "--help").stdout
        options = set(re.findall(r"^  (?:-., |    )(--[\w-]+)", usage, re.MULTILINE))
        assert f".BR {name} (1)" in index
        assert options and all(f"\\fB{option}\\fR" in page for option in options), command
        assert set(complete(prefix, *words, "--")) == options
        assert words[-1] in complete(prefix, *words[:-1], words[-1][:2])


def test_choices_complete(prefix):
    assert complete(prefix, "run", "--backend", "") == ["kernel", "user", "reference"]
    assert complete(prefix, "run", "--backend", "=", "u") == ["user"]


def test_versions_agree(prefix, root, ctl):
    version = ctl("--version").stdout.split()[1]
    assert (root / "debian/changelog").read_text().startswith(f"hrpinn ({version})")
    assert (
        f'PACKAGE_VERSION="{version}"' in (prefix / f"src/hrpinn-{version}/dkms.conf").read_text()
    )


def test_uninstall_removes_only_what_was_installed(make, tmp_path):
    own = make("install", tmp_path) / "share/hrpinn/models/own.safetensors"
    own.write_text("")
    make("uninstall", tmp_path)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [own]
