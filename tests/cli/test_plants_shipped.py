# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The shipped descriptions, each against its equations written again for NumPy and SciPy."""

import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from trajectories import rows_of


def integrate(rates, state, inputs, step):
    """A row of states for each row of inputs, which are held over their step."""
    rows = [np.array(state, float)]
    for u in inputs[:-1]:
        solved = solve_ivp(
            lambda _, x, u=u: rates(x, u), (0, step), rows[-1], rtol=1e-10, atol=1e-12
        )
        rows.append(solved.y[:, -1])
    return np.array(rows)


def waves(count, *amplitudes):
    k = np.arange(count)
    columns = [a * np.sin((3 + 2 * j) * 2 * k / count + j) for j, a in enumerate(amplitudes)]
    return np.round(np.array(columns).T * 1024) / 1024


def arm():
    def rates(x, torque):
        q1, q2, w1, w2 = x
        c, h = 0.15 * np.cos(q2), 0.15 * np.sin(q2)
        mass = [[0.9 + 2 * c, 0.12 + c], [0.12 + c, 0.12]]
        f1 = torque[0] + h * w2 * (2 * w1 + w2) - 7 * np.sin(q1) - 2 * np.sin(q1 + q2)
        f2 = torque[1] - h * w1**2 - 2 * np.sin(q1 + q2)
        return [w1, w2, *np.linalg.solve(mass, [f1, f2])]

    inputs = waves(200, 3, 1)
    expected = integrate(rates, [1, -0.5, 0, 2], inputs, 0.005)
    return "torque_0,torque_1", inputs, ["--state", "1,-0.5,0,2"], expected


def cell():
    def colder(celsius):
        return np.exp(1000 / (celsius + 273.15) - 1000 / 298.15)

    def rates(x, u):
        current, celsius = u
        efficiency = 0.99 if current > 0 else 1
        return [efficiency * current / 7200, (0.02 * colder(celsius) * current - x[1]) / 20]

    inputs = waves(200, 30, 15) + [-15, 20]
    x = integrate(rates, [0.8, 0], inputs, 1)
    ocv = np.interp(x[:, 0], [0, 0.1, 0.5, 0.9, 1], [3, 3.45, 3.7, 4.05, 4.2])
    voltage = ocv + x[:, 1] + 0.05 * colder(inputs[:, 1]) * inputs[:, 0]
    return "current,celsius", inputs, [], np.c_[x, voltage]


def heater():
    def rates(x, u):
        return [(0.5 * u[0] + 20 - x[0]) / 100, (x[0] - x[1]) / 10]

    inputs = 10 + 40 * (waves(150, 1) > 0.3)
    late = inputs[np.maximum(np.arange(150) - 8, 0)]
    return "Q", inputs, [], integrate(rates, [20, 20], late, 1)


def quadrotor():
    inertia = np.array([0.0025, 0.0021, 0.0043])

    def rates(x, f):
        s, u, w = x[6], x[7:10], x[10:]
        lift = Rotation.from_quat([*u, s]).apply([0, 0, f.sum() / 0.75])
        torque = [0.1 * f @ [1, -1, -1, 1], 0.1 * f @ [-1, -1, 1, 1], 0.022 * f @ [1, -1, 1, -1]]
        spin = (torque - np.cross(w, inertia * w)) / inertia
        turning = [-u @ w / 2, *(s * w + np.cross(u, w)) / 2]
        return [*x[3:6], *(lift - [0, 0, 9.81]), *turning, *spin]

    inputs = 2 + waves(200, 0.2, 0.3, 0.1, 0.2)
    expected = integrate(rates, [0] * 6 + [1, 0, 0, 0, 0, 0, 3], inputs, 0.002)
    return "thrust_0,thrust_1,thrust_2,thrust_3", inputs, ["--state", "w_2=3"], expected


def speed_pi():
    inputs = waves(400, 30, 50) + [0, 60]
    integral, rows = 0.0, []
    for error in inputs[:, 1] - inputs[:, 0]:
        rows.append([integral, np.clip(0.1 * error + integral, -12, 12)])
        integral = np.clip(integral + 0.002 * error, -12, 12)
    return "speed,target", inputs, [], np.array(rows)


def vehicle():
    def forces(x, u):
        vx, vy, r = x[3:]
        steer, pedal = u
        wheel = complex(vx, vy + 1.2 * r) * np.exp(-1j * steer)
        s = np.array([9 * np.angle(wheel), 11 * np.arctan2(vy - 1.4 * r, vx)])
        load = 1500 * 9.81 * np.array([1.4, 1.2]) / 2.6
        front, rear = -load * np.sin(1.4 * np.arctan(0.7 * s + 0.3 * np.arctan(s)))
        traction = np.interp(vx, [15, 30, 60], [5000, 2800, 1400])
        push = np.clip(pedal, -1, 1) * (traction if pedal > 0 else 9000 * np.tanh(vx))
        air = 0.4 * np.hypot(vx, vy)
        along = push - front * np.sin(steer) - air * vx
        across = front * np.cos(steer) + rear - air * vy
        return along, across, 1.2 * front * np.cos(steer) - 1.4 * rear

    def rates(x, u):
        heading, vx, vy, r = x[2:]
        along, across, moment = forces(x, u)
        ground = complex(vx, vy) * np.exp(1j * heading)
        turning = [along / 1500 + r * vy, across / 1500 - r * vx, moment / 2500]
        return [ground.real, ground.imag, r, *turning]

    inputs = waves(300, 0.15, 1.2)
    x = integrate(rates, [0, 0, 0, 15, 0, 0], inputs, 0.005)
    lateral = [forces(*pair)[1] / 1500 for pair in zip(x, inputs)]
    return "steer,pedal", inputs, [], np.c_[x, lateral]


PLANTS = [arm, cell, heater, quadrotor, speed_pi, vehicle]


@pytest.mark.parametrize("plant", PLANTS)
def test_agrees_with_an_independent_integration(ctl, tmp_path, plant):
    header, inputs, options, expected = plant()
    np.savetxt(tmp_path / "u.csv", inputs, delimiter=",", header=header, comments="")
    for backend in ("reference", "user"):
        path = f"models/{plant.__name__}.plant"
        result = ctl("run", path, "--backend", backend, "--inputs", tmp_path / "u.csv", *options)
        found = np.array(rows_of(result.stdout))[:, 1:]
        assert (abs(found - expected).max(0) <= 5e-6 * abs(expected).max(0)).all(), backend


@pytest.mark.parametrize("plant", PLANTS)
def test_verifies_and_is_exported_as_written(ctl, root, plant):
    path = root / "models" / f"{plant.__name__}.plant"
    assert json.loads(ctl("verify", path, "--json").stdout)["passed"]
    assert ctl("export", path, "--format", "plant").stdout == path.read_text()
