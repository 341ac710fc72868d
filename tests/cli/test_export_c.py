# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Models as C that stands alone, and as FMUs."""

import io
import json
import os
import platform
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

EVERYTHING = Path(__file__).with_name("everything.plant")
STRICT = ["-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"]
FUSED = ["-mfma"] if platform.machine() == "x86_64" else []
STEPS = 50

# Leaves the rows of a rollout in rows[], and then A and B at its last state.
ROLLOUT = """
#include "model.h"
#define WIDTH (MODEL_STATES + MODEL_OUTPUTS)
REAL rows[(STEPS + 1) * WIDTH + MODEL_STATES * (MODEL_STATES + MODEL_INPUTS)];
static struct model_memory memory;
static int roll_out(void)
{
    static REAL state[MODEL_STATES] = { START }, inputs[MODEL_INPUTS + 1] = { HELD };
    REAL *row = rows;

    model_init(&memory, 0);
    for (int k = 0; k <= STEPS; k++, row += WIDTH) {
        if (k && model_step(&memory, state, inputs, 0))
            return 1;
        for (int i = 0; i < MODEL_STATES; i++)
            ((volatile REAL *)row)[i] = state[i];
        if (model_outputs(&memory, state, inputs, row + MODEL_STATES))
            return 2;
    }
#if MODEL_HAS_JACOBIANS
    return model_jacobians(&memory, state, inputs, row, row + MODEL_STATES * MODEL_STATES, 0, 0);
#else
    return 0;
#endif
}
"""
ON_A_PC = """#include <stdio.h>
int main(void) { return roll_out() || !fwrite(rows, sizeof(rows), 1, stdout); }"""
# A vector table, the FPU's switch and two calls of semihosting are all that the bare board needs.
ON_A_CORTEX_M4 = """
static void host(int call, const void *argument)
{
    register int r0 __asm__("r0") = call;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}
void reset(void)
{
    *(volatile unsigned int *)0xe000ed88 |= 0xf << 20;
    __asm__ volatile("dsb; isb" ::: "memory");
    for (unsigned int k = 0, end = roll_out() ? 0 : 2 * sizeof(rows); k < end; k++)
        host(3, &"0123456789abcdef"[((unsigned char *)rows)[k / 2] >> (k % 2 ? 0 : 4) & 15]);
    host(0x18, (void *)0x20026);
}
__attribute__((used, section(".vectors"))) void *const vectors[] = { (void *)0x20010000, reset };
"""
LAYOUT = "SECTIONS { .text 0 : { *(.vectors) *(.text*) *(.rodata*) } /DISCARD/ : { *(.ARM.ex*) } }"

CASES = {
    "everything": (EVERYTHING, [3, 2, 0.9, 0.3, -0.2, 0], [0.7]),
    "quadrotor": ("models/quadrotor.plant", [0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 0.3, 0.2, 0], [2] * 4),
    "patches": ("models/duffing_kan_small.safetensors", [1, 0.5], []),
    "regions": ("models/vdp_mlp_small.safetensors", [1, 0.5], []),
}


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)


def driver(tmp_path, real, state, held, ending):
    (tmp_path / "main.c").write_text(ROLLOUT + ending)
    start, inputs = (",".join(map(str, values or [0])) for values in (state, held))
    return [f"-DREAL={real}", f"-DSTEPS={STEPS}", f"-DSTART={start}", f"-DHELD={inputs}", "main.c"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("case", "compiler", "flags"),
    [(case, "cc", FUSED) for case in CASES] + [("everything", "clang", [])],
)
def test_c_follows_the_engine(ctl, hrpinn, root, tmp_path, case, compiler, flags):
    path, state, held = CASES[case]
    ctl("export", path, "-o", tmp_path / "model.c")
    run(compiler, *STRICT, *flags, "-fno-stack-protector", "-c", "model.c", cwd=tmp_path)
    assert not run("nm", "-u", "model.o", cwd=tmp_path).stdout
    run(compiler, *driver(tmp_path, "double", state, held, ON_A_PC), "model.o", cwd=tmp_path)
    found = np.frombuffer(run(tmp_path / "a.out").stdout)

    model = hrpinn.load(root / path)
    rows = model.rollout(state, inputs=held or None, steps=STEPS)
    if flags == FUSED:
        assert np.array_equal(found[: rows.size], rows.ravel())
    np.testing.assert_allclose(found[: rows.size], rows.ravel(), rtol=1e-10, atol=1e-12)
    if case != "everything":
        exact = model.linearize(rows[-1, : len(state)], held or None)
        expected = np.r_[exact.A.ravel(), exact.B.ravel()]
        np.testing.assert_allclose(found[rows.size :], expected, atol=2e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["everything", "quadrotor", "patches"])
def test_floats_follow_the_engine_on_a_cortex_m4(ctl, hrpinn, root, tmp_path, case):
    path, state, held = CASES[case]
    ctl("export", path, "--format", "c-float", "-o", tmp_path / "model.c")
    (tmp_path / "board.ld").write_text(LAYOUT)
    target = ["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-ffreestanding", "-nostdlib"]
    main = driver(tmp_path, "float", state, held, ON_A_CORTEX_M4)
    link = ["-fuse-ld=lld", "-Wl,-T,board.ld,-e,reset"]
    run("clang-19", *target, "-O1", *link, *main, "model.c", cwd=tmp_path)
    board = [
        "qemu-system-arm",
        "-M",
        "mps2-an386",
        "-semihosting",
        "-nographic",
        "-kernel",
        "a.out",
    ]
    printed = run(*board, cwd=tmp_path, timeout=120, stdin=subprocess.DEVNULL, text=True).stderr
    found = np.frombuffer(bytes.fromhex(printed), "f4")
    rows = hrpinn.load(root / path).rollout(state, inputs=held or None, steps=STEPS)
    np.testing.assert_allclose(found[: rows.size], rows.ravel(), rtol=1e-4, atol=1e-4)


def test_a_constant_beyond_a_float_is_refused(ctl, tmp_path):
    (tmp_path / "p.plant").write_text("step 1 s\nstate x\nx' = 1e-60 * exp(x)\n")
    export = ("export", tmp_path / "p.plant", "--format", "c-float", "-o", tmp_path / "m.c")
    assert "beyond a float" in ctl(*export, status=1).stderr
    assert not list(tmp_path.glob("m.*"))


def test_a_header_of_the_user_is_kept(ctl, tmp_path):
    (tmp_path / "mine.h").write_text("int mine;\n")
    ctl("export", EVERYTHING, "-o", tmp_path / "mine.c", status=1)
    assert (tmp_path / "mine.h").read_text() == "int mine;\n"


@pytest.mark.parametrize("name", ['2 "odd" */ name', "int", "plain", "value"])
def test_names_never_become_code(ctl, tmp_path, name):
    (tmp_path / "p.plant").write_text("step 1 s\nstate real, d\nreal' = -real\nd' = real - d\n")
    ctl("export", tmp_path / "p.plant", "-o", tmp_path / "x.c")
    (folder := tmp_path / Path(name).parent).mkdir(exist_ok=True)
    ctl("export", tmp_path / "p.plant", "-o", source := folder / f"{Path(name).name}.c")
    run("cc", *STRICT, "-fsyntax-only", source)


SIMULATE = """
import json, sys, fmpy, fmpy.validation
assert not (problems := fmpy.validation.validate_fmu(sys.argv[1])), problems
start = {"u": 0.7, "bias": -0.3, "rate": 1.0}
rows = fmpy.simulate_fmu(sys.argv[1], start_values=start, stop_time=0.5, output_interval=0.05)
json.dump({name: rows[name].tolist() for name in rows.dtype.names}, sys.stdout)
"""


def test_an_fmu_holds_its_source_and_binary(ctl, tmp_path):
    ctl("export", EVERYTHING, "-o", tmp_path / "plant.fmu")
    names = set(zipfile.ZipFile(tmp_path / "plant.fmu").namelist())
    assert names == {"modelDescription.xml", "sources/model.c", "binaries/linux64/plant.so"}


def test_fmpy_validates_an_fmu_and_reproduces_a_rollout(ctl, tmp_path):
    peer = os.environ.get("HRPINN_PEER_PYTHON") or pytest.skip("HRPINN_PEER_PYTHON is not set")
    ctl("export", EVERYTHING, "-o", tmp_path / "plant.fmu")
    found = json.loads(run(peer, "-c", SIMULATE, tmp_path / "plant.fmu").stdout)
    options = ["--hold", "u=0.7", "--set", "bias=-0.3", "--state", "rate=1", "--backend", "user"]
    printed = ctl("run", EVERYTHING, *options, "--steps", STEPS, "--every", 5).stdout
    rows = np.genfromtxt(io.StringIO(printed), delimiter=",", names=True)
    for name in rows.dtype.names[1:]:
        np.testing.assert_allclose(found[name], rows[name], rtol=1e-6, atol=1e-9)
