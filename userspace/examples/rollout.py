#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Rolls a model out from Python, into a NumPy array, and prints it as CSV.

    hrpinnctl export models/pendulum.plant -o pendulum.program
    rollout.py pendulum.program --state 1 0 --inputs 0.5 --steps 200

Without an installed library, set LD_LIBRARY_PATH=build/lib.
"""

import argparse
import ctypes
import sys
from ctypes import POINTER, c_char, c_char_p, c_int, c_uint32, c_uint64, c_void_p

import numpy as np
from numpy.typing import ArrayLike, NDArray

KERNEL, USER = 0, 1
FIRST_ROW = 1


class Info(ctypes.Structure):
    """The start of struct hrpinn_info."""

    _fields_ = (
        ("name", c_char * 64),
        ("summary", c_char * 64),
        *((field, c_uint32) for field in ("id", "owner", "states", "inputs", "outputs")),
    )


class Rollout(ctypes.Structure):
    _fields_ = (
        ("state", c_void_p),
        ("steps", c_uint64),
        ("inputs", c_void_p),
        ("input_rows", c_uint64),
        ("rows", c_void_p),
        ("every", c_uint64),
        ("flags", c_uint32),
    )


lib = ctypes.CDLL("libhrpinn.so.1")
lib.hrpinn_error.restype = c_char_p
lib.hrpinn_open_file.argtypes = (c_char_p, c_int)
lib.hrpinn_open_file.restype = c_void_p
lib.hrpinn_info.argtypes = (c_void_p,)
lib.hrpinn_info.restype = POINTER(Info)
lib.hrpinn_rollout.argtypes = (c_void_p, POINTER(Rollout), c_void_p)
lib.hrpinn_close.argtypes = (c_void_p,)


def roll_out(program: int, start: ArrayLike, inputs: ArrayLike, steps: int) -> NDArray[np.float32]:
    """Gives steps + 1 rows of states and outputs. The last row of inputs is held."""
    info = lib.hrpinn_info(program).contents
    state = np.array(start, np.float64)
    drive = np.array(inputs, np.float32, order="C", ndmin=2)
    if state.shape != (info.states,) or drive.shape[1:] != (info.inputs,):
        raise ValueError(f"expected {info.states} states and rows of {info.inputs} inputs")
    rows = np.empty((steps + 1, info.states + info.outputs), np.float32)
    plan = Rollout(
        state.ctypes.data, steps, drive.ctypes.data, len(drive), rows.ctypes.data, 1, FIRST_ROW
    )
    if lib.hrpinn_rollout(program, plan, None):
        raise ValueError(lib.hrpinn_error().decode())
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program")
    parser.add_argument("--state", type=float, nargs="+", required=True)
    parser.add_argument("--inputs", type=float, nargs="+", default=[])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("-u", "--user", action="store_true", help="step in this process")
    options = parser.parse_args()

    program = lib.hrpinn_open_file(options.program.encode(), USER if options.user else KERNEL)
    if not program:
        sys.exit(lib.hrpinn_error().decode())
    try:
        rows = roll_out(program, options.state, options.inputs, options.steps)
    except ValueError as error:
        sys.exit(str(error))
    finally:
        lib.hrpinn_close(program)
    np.savetxt(sys.stdout, rows, "%.9g", ",")


if __name__ == "__main__":
    main()
