# SPDX-License-Identifier: GPL-2.0 OR MIT
"""What the tests of the commands that step a model share."""

import math
import random
import struct


def rows_of(text):
    """The numbers of a CSV text, without its header."""
    return [[float(cell) for cell in line.split(",")] for line in text.splitlines()[1:]]


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def write_plant(folder, *lines):
    path = folder / "test.plant"
    path.write_text("\n".join(lines) + "\n")
    return path


class Duffing:
    """A seeded 2-6-1 ReLU network on the Duffing plant, as a .khrp file and as its formula."""

    def __init__(self, path):
        draw = random.Random(1).uniform
        self.path = path
        self.hidden = [[single(draw(-1, 1)) for _ in range(3)] for _ in range(6)]
        self.last = [single(draw(-0.1, 0.1)) for _ in range(7)]
        weights = [w for unit in self.hidden for w in unit[:2]]
        path.write_bytes(
            struct.pack("<4sIBBH7f", b"KHRP", 1, 0, 0, 2, 0.05, -2, -3, 4, 6, -1, 1)
            + struct.pack("<IIB20f", 2, 6, 1, *weights, *(u[2] for u in self.hidden), 0, 1)
            + struct.pack("<IIB9f", 6, 1, 0, *self.last, -1, 1)
        )

    def residual(self, x, v):
        units = [max(a * x / 2 + b * v / 3 + c, 0) for a, b, c in self.hidden]
        return math.fsum(w * unit for w, unit in zip(self.last, [*units, 1]))

    def rollout(self, x, v, steps):
        for _ in range(steps + 1):
            yield x, v
            x, v = x + 0.05 * v, v + 0.05 * (-x - 0.2 * v + self.residual(x, v))
