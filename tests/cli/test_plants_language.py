# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Vectors, tables, delays, choices and the implicit integrator, against NumPy and SciPy."""

import json
import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.transform import Rotation
from trajectories import rows_of, write_plant


@pytest.fixture(params=["user", "reference"])
def roll(request, ctl, tmp_path):
    """The rows of a run without their time. `inputs` has a column for each of a vector u."""

    def run(lines, *options, inputs=None, status=0):
        if inputs is not None:
            header = ",".join(f"u_{k}" for k in range(inputs.shape[1]))
            np.savetxt(tmp_path / "u.csv", inputs, delimiter=",", header=header, comments="")
            lines = [f"input u[{inputs.shape[1]}]", *lines]
            options += ("--inputs", tmp_path / "u.csv")
        plant = write_plant(tmp_path, *lines)
        result = ctl("run", plant, "--backend", request.param, *options, status=status)
        return result if status else np.array(rows_of(result.stdout))[:, 1:]

    return run


def draw(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape)


def close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def turn(q, v):
    return Rotation.from_quat(np.roll(q, -1)).apply(v)


FORMULAS = {
    "[tan(a[0]), asin(a[1]), acos(a[2])]": lambda a, b, m: [
        np.tan(a[0]),
        np.arcsin(a[1]),
        np.arccos(a[2]),
    ],
    "atan(9 * a) + atan2(a, b)": lambda a, b, m: np.arctan(9 * a) + np.arctan2(a, b),
    "floor(3 * a) + mod(5 * a, b)": lambda a, b, m: np.floor(3 * a) + np.mod(5 * a, b),
    "clamp(a, -0.5, [0, 0.2, inf])": lambda a, b, m: np.clip(a, -0.5, [0, 0.2, np.inf]),
    "if(a > 0, log(a), if(a <= b, sqrt(b - a), 2))": lambda a, b, m: [
        math.log(x) if x > 0 else math.sqrt(y - x) if x <= y else 2 for x, y in zip(a, b)
    ],
    "if(not a < 0 and sqrt(a) >= 0.5 or -0.2 < b < 0.2, a, b)": lambda a, b, m: np.where(
        (a >= 0.25) | (abs(b) < 0.2), a, b
    ),
    "M @ a - b @ M + transpose(M)[1]": lambda a, b, m: m @ a - b @ m + m[:, 1],
    "(M @ M * M)[2] / 2^b": lambda a, b, m: (m @ m * m)[2] / 2**b,
    "cross(a, b) * dot(a, b) + norm(a) - sum(M)": lambda a, b, m: (
        np.cross(a, b) * (a @ b) + np.linalg.norm(a) - m.sum()
    ),
    "solve(M, a) + solve(M, transpose([a, b, a]))[1]": lambda a, b, m: (
        np.linalg.solve(m, a) + np.linalg.solve(m, np.array([a, b, a]).T)[1]
    ),
    "rotate(qmul(p, conj(q)), b)": lambda a, b, m: turn([1, *a], turn([m[0, 0], *-m[1]], b)),
}


def test_formulas(roll):
    inputs = draw(40, 15)
    lines = ["step 1", "a = u[0:3]", "b = u[3:6]", "M = [u[6:9], u[9:12], u[12:15]]"]
    lines += ["function unit(x) = x / norm(x)", "p = unit([1, a[0], a[1], a[2]])"]
    lines += ["q = unit([M[0][0], M[1, 0], M[1, 1], M[1, 2]])"]
    for text, formula in FORMULAS.items():
        expected = [formula(u[:3], u[3:6], u[6:].reshape(3, 3)) for u in inputs]
        close(roll([*lines, f"output y = {text}"], inputs=inputs), expected)


@pytest.mark.parametrize("kind", ["general", "definite", "indefinite", "permuted"])
def test_solve_of_five(roll, kind):
    inputs = draw(30, 30)
    text, matrix = {
        "general": ("M", lambda m: m),
        "definite": ("M @ transpose(M)", lambda m: m @ m.T),
        "indefinite": ("M + transpose(M)", lambda m: m + m.T),
        "permuted": (f"M * {np.eye(5)[::-1].tolist()}", lambda m: m * np.eye(5)[::-1]),
    }[kind]
    inputs[:, 0] = 0
    rows = ", ".join(f"u[{k}:{k + 5}]" for k in range(0, 25, 5))
    found = roll(["step 1", f"M = [{rows}]", f"output x = solve({text}, u[25:30])"], inputs=inputs)
    close(found, [np.linalg.solve(matrix(u[:25].reshape(5, 5)), u[25:]) for u in inputs])


@pytest.mark.parametrize(
    ("matrix", "step"),
    [
        ("[[1, x], [x, 1]]", 10),
        ("[[1, x], [x, 0.9]]", 10),
        ("[[0.55 - x, 0], [0, 1]]", 6),
        ("[[x, 1, 2], [2, 4, 6], [1, 2, x + 2.55]]", 5),
    ],
)
def test_a_matrix_that_turns_singular_is_a_fault_at_its_step(roll, matrix, step):
    ones = [1] * (matrix.count("[") - 1)
    lines = ["step 0.1", "state x, y", "x' = 1", f"y' = tanh(sum(solve({matrix}, {ones})))"]
    result = roll(lines, "--steps", 20, status=1)
    assert f"at step {step}" in result.stderr
    assert len(rows_of(result.stdout)) == step


def test_a_choice_may_step_round_a_singular_matrix(roll):
    rate = "if(abs(x - 0.53) > 0.04, solve([[x - 0.53, 0], [0, 1]], [x - 0.53, 1])[0], 1)"
    close(roll(["step 0.1", "state x, y", "x' = 1", f"y' = {rate}"], "--steps", 9)[-1], [0.9, 0.9])


def test_a_quaternion_keeps_its_norm(roll):
    lines = ["step 0.1", "state q quaternion", "q' = qmul(q, [0, 3, 0, 4]) / 2"]
    rows = roll(lines, "--steps", 5000, "--every", 5)
    close(np.linalg.norm(rows, axis=1), 1, 1e-7)
    close(rows[1], [math.cos(1.25), 0.6 * math.sin(1.25), 0, 0.8 * math.sin(1.25)], 1e-4)


X, Y = [-0.8, -0.1, 0.3, 0.7], [-0.5, 0.25]
GRID = np.array([[1, 2], [0, 5], [-3, 1.5], [4, 4.25]])
CELLS = [f"{x},{row[0]},{row[1]}" for x, row in zip(X, GRID)]
POINTS = [f"{x},{y},{GRID[i, j]}" for j, y in enumerate(Y) for i, x in enumerate(X)]


@pytest.mark.parametrize(
    "rows",
    [
        [",-0.5,0.25", *CELLS],
        ["0,-0.5,0.25", *CELLS],
        ["speed/load,-0.5,0.25", *CELLS],
        ["Engine map,,", "", "speed,-0.5,0.25", "", *CELLS],
        ["Engine map", ",-0.5,0.25", *CELLS],
        ["speed,load,torque,remarks", *(f"{point},checked" for point in POINTS)],
        POINTS,
    ],
)
def test_a_table_of_two_arguments(roll, tmp_path, rows):
    (tmp_path / "map.csv").write_text("\n".join(rows) + "\n")
    inputs = draw(60, 2)
    found = roll(["step 1", 'table f from "map.csv"', "output y = f(u[0], u[1])"], inputs=inputs)
    held = np.clip(inputs, [X[0], Y[0]], [X[-1], Y[-1]])
    close(found[:, 0], RegularGridInterpolator((X, Y), GRID)(held))


def test_a_table_file_is_stored_with_the_plant(ctl, tmp_path):
    x = np.sort(draw(500))
    np.savetxt(
        tmp_path / "f.csv", np.c_[x, np.sin(9 * x)], delimiter=";", header="x;f", comments=""
    )
    lines = ["step 0.01", 'table f from "f.csv" trainable # made up', "state x = -1.2", "x' = 1"]
    plant = write_plant(tmp_path, *lines, "output y = f(x)")
    ctl("export", plant, "-o", tmp_path / "m.safetensors")
    (tmp_path / "f.csv").unlink()
    text = ctl("export", tmp_path / "m.safetensors", "--format", "plant").stdout
    assert text.count("trainable # made up") == 1
    plant.write_text(text)
    for model in (plant, tmp_path / "m.safetensors"):
        rows = np.array(rows_of(ctl("run", model, "--backend", "user", "--steps", 240).stdout))
        close(rows[:, 2], np.interp(rows[:, 1], x, np.sin(9 * x)), 1e-5)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        ("x,f\n0,1\n2,3\n1,4\n", "1 follows 2"),
        ("x,f\n0,1\n1,\n2,4\n", "line 3"),
        ("x,y,f\n0,0,1\n0,1,2\n1,0,3\n", "3 rows for 2 by 2"),
        ("x,a,b,c\n0,1,2,3\n1,2,3,4\n2,2,3,4\n", "4 columns"),
    ],
)
def test_a_bad_table_file_is_reported_with_its_place(ctl, tmp_path, contents, message):
    if contents:
        (tmp_path / "f.csv").write_text(contents)
    plant = write_plant(tmp_path, "step 1", 'table f from "f.csv"', "state x", "x' = f(x)")
    result = ctl("info", plant, status=1)
    assert f"{plant}:2:14: " in result.stderr
    assert "f.csv" in result.stderr
    assert message in result.stderr


@pytest.mark.parametrize("lag", [0, 0.25, 3, 7.5, 4096])
def test_a_delayed_input(roll, lag):
    inputs = draw(int(lag) + 40, 1)
    k = np.arange(len(inputs))
    lines = ["step 0.1", f"late = delay(u[0], {lag} * 0.1)", "state x", "x' = late"]
    found = roll([*lines, "output y = late"], inputs=inputs)
    close(found[:, 1], np.interp(k - lag, k, inputs[:, 0]))
    first = inputs[0, 0] * np.minimum(k, lag)
    close(found[:, 0], 0.1 * (first + np.interp(k - lag, k, np.r_[0, inputs[:-1, 0].cumsum()])))


def test_a_delay_of_interpolated_and_of_held_inputs_converges(roll):
    inputs, k = draw(12, 1), np.arange(12)
    lines = ["step 1", "substeps 20", "parameter L = 1 in [0, 3] tunable", "state x"]
    fine = np.arange(11000) / 1000 + 0.0005
    for mode, lag in [("interpolated", 0.3), ("interpolated", 2.45), ("held", 1.35)]:
        equations = [*lines, f"inputs {mode}", "x' = delay(u[0], L)^2"]
        found = roll(equations, "--set", f"L={lag}", inputs=inputs)
        late = np.interp(np.floor(fine - lag) if mode == "held" else fine - lag, k, inputs[:, 0])
        close(found[1:, 0], (late**2).cumsum()[999::1000] / 1000, 1e-5)


def test_discrete_states_change_together_and_between_steps(roll):
    lines = ["step 0.5", "substeps 2", "state a = 1, b = 1, x", "next a = b", "next b = a + b"]
    rows = roll([*lines, "x' = a / dt"], "--steps", 5)
    close(rows.T, [[1, 1, 2, 3, 5, 8], [1, 2, 3, 5, 8, 13], [0, 1, 2, 4, 7, 12]])


def test_a_counter_wraps_at_exactly_its_period(roll):
    rows = roll(["step 1", "state n[3]", "next n = mod(n + 1, [49, 98, 103])"], "--steps", 210)
    assert (rows == np.arange(211)[:, None] % [49, 98, 103]).all()


def test_starting_values_follow_parameters_and_give_way(roll):
    lines = [
        "step 1",
        "parameter k = 2 tunable",
        "state x[2] = [k, 3 * k], y = 5",
        "x' = 0",
        "y' = 0",
    ]
    close(roll(lines, "--steps", 1)[0], [2, 6, 5])
    close(roll(lines, "--steps", 1, "--set", "k=4", "--state", "y=1")[0], [4, 12, 1])


def test_implicit_converges_at_order_two(roll):
    def error(steps):
        lines = [f"step 2 / {steps}", "integrator implicit", "state x = 2, v", "x' = v"]
        return np.linalg.norm(roll([*lines, "v' = -sin(x)"], "--steps", steps)[-1] - exact)

    swing = solve_ivp(lambda _, s: [s[1], -np.sin(s[0])], (0, 2), [2, 0], rtol=1e-12, atol=1e-12)
    exact = swing.y[:, -1]
    assert math.log2(error(128) / error(256)) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("step", "start", "rates"),
    [
        (0.01, [0, 0, 0], ["1e5 * (cos(y) - x)", "3", "x"]),
        (0.01, [0, 1, 0], ["1e5 * (y**2 - x)", "-x * y", "x"]),
        (0.01, [0, 0, 0], ["5e4 * (1 + y - x * abs(x))", "1", "x"]),
        (0.5, [1, 0, 0], ["1e4*y*z - 0.04*x", "0.04*x - 1e4*y*z - 3e7*y**2", "3e7*y**2"]),
    ],
)
def test_implicit_follows_a_time_constant_a_thousandth_of_its_step(roll, step, start, rates):
    def rate(_, s):
        return [eval(text, {"cos": np.cos}, dict(zip("xyz", s))) for text in rates]

    lines = [f"step {step}", "integrator implicit", "state x, y, z"]
    lines += [f"{name}' = {text}" for name, text in zip("xyz", rates)]
    found = roll(lines, "--state", ",".join(map(str, start)), "--steps", 100)
    times = np.linspace(0, 100 * step, 101)
    exact = solve_ivp(rate, times[[0, -1]], start, "LSODA", times, rtol=1e-8, atol=1e-12).y.T
    error = abs(found - exact) / abs(exact).max(0)
    assert error.max() < 1e-3


def test_implicit_does_not_overshoot_a_decay(roll):
    lines = ["step 1", "integrator implicit", "state x[4] = 1, y = 1", "x' = -[3, 8, 30, 1000] * x"]
    rows = roll([*lines, "y' = 0.1 - 1000 * y^2"], "--steps", 6)
    assert (rows > 0).all()
    assert rows[-1, 4] == pytest.approx(0.01, 1e-4)


def rod(count, integrator):
    """Heat conduction, with an input at every second state."""
    matrix = np.eye(count, k=1) + np.eye(count, k=-1) - 2 * np.eye(count)
    heat = np.eye(count)[:, ::2]
    lines = ["step 0.05", f"integrator {integrator}", f"state T[{count}]", f"input u[{count // 2}]"]
    return [*lines, f"T' = {matrix.tolist()} @ T + {heat.tolist()} @ u"], matrix, heat


@pytest.mark.parametrize("integrator", ["rk4", "implicit"])
def test_64_states_and_32_inputs(roll, integrator):
    lines, matrix, heat = rod(64, integrator)
    u = draw(32).round(2)
    found = roll(lines, "--hold=" + ",".join(map(str, u)), "--steps", 100)[-1]
    exact = solve_ivp(lambda _, x: matrix @ x + heat @ u, (0, 5), np.zeros(64), rtol=1e-9)
    close(found, exact.y[:, -1], 1e-4)


def info(ctl, path):
    return json.loads(ctl("info", path, "--json").stdout)


@pytest.mark.parametrize("integrator", ["rk4", "implicit"])
def test_cost_grows_with_the_terms(ctl, tmp_path, integrator):
    small, large = (
        info(ctl, write_plant(tmp_path, *rod(count, integrator)[0]))["worst_case_cost_cycles"]
        for count in (16, 64)
    )
    assert large < 4.4 * small


def test_vectors_take_no_more_ops_than_their_elements(ctl, tmp_path):
    head = ["step 0.01", "state q[4], w[3], v[3]", "input f", "parameter J[3] = [2, 3, 5]"]
    short = ["q' = qmul(q, [0, w[0], w[1], w[2]]) / 2", "w' = -cross(w, J * w) / J"]
    short += ["v' = rotate(q, [0, 0, f])"]
    long = [
        f"{name} = {vector}[{k}]"
        for vector, names in (("q", "sxyz"), ("w", "abc"))
        for k, name in enumerate(names)
    ]
    long += [
        "q' = [-x*a - y*b - z*c, s*a + y*c - z*b, s*b + z*a - x*c, s*c + x*b - y*a] / 2",
        "w' = [-2 * b * c / 2, 3 * a * c / 3, -a * b / 5]",
        "v' = [2 * (x*z + s*y) * f, 2 * (y*z - s*x) * f, (1 - 2 * (x^2 + y^2)) * f]",
    ]
    costs = [info(ctl, write_plant(tmp_path, *head, *body))["ops"] for body in (short, long)]
    assert costs[0] <= costs[1]
