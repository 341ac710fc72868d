# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Synthetic plants whose true residual is known: to choose the recipe on, and to check it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plant:
    """`equations` use r. A parameter's two values are the true one and the first guess."""

    step: float
    states: str
    equations: str
    residual: str
    features: str
    parameters: dict[str, tuple[float, float]]
    measure: str
    noise: float
    drive: str = "--amplitude 1 --dwell 30"

    def text(self, true: bool) -> str:
        lines = [f"step {self.step} s", f"state {self.states}", "input u"]
        for name, (value, guess) in self.parameters.items():
            lines += [f"parameter {name} = {value if true else f'{guess} trainable'}"]
        lines += [f"r = {self.residual}" if true else f"residual r = network({self.features})"]
        return "\n".join(lines + self.equations.split("; ")) + "\n"


SPRING = "x' = v; v' = b * u - k * x - 0.2 * v + r"
STIFF = {"k": (2.0, 1.5), "b": (2.0, 1.0)}
LAG = "x' = b * u - x + r"
GAIN = {"b": (2.0, 1.0)}
HEAT = "h' = b * u - a * h + r; y' = 0.8 * (h - y)"
HEATS = {"b": (1.5, 1.0), "a": (0.3, 0.5)}
SWING = "x' = v; v' = b * u - k * sin(x) + r"

CHOICE = {
    "cubic spring": Plant(0.1, "x, v", SPRING, "-0.8 * x^3", "x, v", STIFF, "x,v", 0.02),
    "dry friction": Plant(0.05, "x, v", SPRING, "-0.6 * tanh(12 * v)", "v", STIFF, "x,v", 0.01),
    "hidden speed": Plant(0.1, "x, v", SPRING, "-0.5 * v * abs(v)", "v", STIFF, "x", 0.01),
    "end stop": Plant(0.05, "x, v", SPRING, "-12 * max(x - 0.5, 0)", "x, v", STIFF, "x,v", 0.005),
    "cogging": Plant(0.05, "x, v", SPRING, "0.4 * sin(7 * x) - v", "x, v", STIFF, "x,v", 0.005),
    "dead zone": Plant(0.1, "x", LAG, "-2 * clamp(u, -0.3, 0.3)", "x, u", GAIN, "x", 0.02),
    "bilinear": Plant(0.1, "x", LAG, "-0.6 * x * u", "x, u", GAIN, "x", 0.05),
    "saturation": Plant(0.1, "x", LAG, "x - 0.5 * tanh(3 * x) - 0.3 * x^3", "x", GAIN, "x", 0.01),
    "radiation": Plant(0.2, "h, y", HEAT, "-0.02 * ((h + 2)^4 - 16) / 8", "h", HEATS, "y", 0.02),
    "no residual": Plant(0.2, "h, y", HEAT, "0 * h", "h", HEATS, "y", 0.05),
    "pendulum": Plant(
        0.05,
        "x, v",
        SWING,
        "-0.3 * v - 0.4 * tanh(5 * v)",
        "v",
        {"k": (9, 7), "b": (4, 2)},
        "x",
        0.01,
    ),
    "stribeck": Plant(
        0.05, "x", LAG, "-tanh(10 * x) * (0.3 + 0.3 * exp(-4 * x^2))", "x", GAIN, "x", 0.01
    ),
}

CHECK = {
    "backlash": Plant(
        0.1, "x, v", SPRING, "2 * clamp(x, -0.2, 0.2) - v", "x, v", STIFF, "x,v", 0.01
    ),
    "van der Pol": Plant(0.1, "x, v", SPRING, "(0.5 - x^2) * v", "x, v", STIFF, "x,v", 0.03),
    "valve": Plant(0.1, "x", LAG, "u * abs(u) - 0.4 * x * abs(x)", "x, u", GAIN, "x", 0.02),
    "convection": Plant(0.2, "h, y", HEAT, "-0.2 * h * abs(h)^0.5", "h", HEATS, "y", 0.01),
    "load friction": Plant(
        0.05, "x, v", SPRING, "-0.3 * tanh(6 * v) * (1 + x^2)", "x, v", STIFF, "x,v", 0.01
    ),
    "bump": Plant(0.1, "x", LAG, "0.7 * exp(-8 * (x - 0.5)^2)", "x", GAIN, "x", 0.02),
}
