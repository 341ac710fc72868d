# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Plants and a Kalman filter written out in NumPy, which share no code with the libraries."""

import io

import numpy as np

CELL = """step 1 s
state soc in [0, 1]
state v1, v2
input current
parameter R0 = 0.07, R1 = 0.02, R2 = 0.016, tau1 = 18, tau2 = 450
soc' = current / 7200
v1' = (R1 * current - v1) / tau1
v2' = (R2 * current - v2) / tau2
output voltage = 3.4 + 0.3 * soc + 0.45 * soc^2 + v1 + v2 + R0 * current
"""


def rk4(rate, h):
    def step(x, u):
        k1 = rate(x, u)
        k2 = rate(x + h / 2 * k1, u)
        k3 = rate(x + h / 2 * k2, u)
        return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + rate(x + h * k3, u))

    return step


def cell_rate(x, u):
    return np.array([u[0] / 7200, (0.02 * u[0] - x[1]) / 18, (0.016 * u[0] - x[2]) / 450])


def cell_voltage(x, u):
    return np.array([3.4 + 0.3 * x[0] + 0.45 * x[0] ** 2 + x[1] + x[2] + 0.07 * u[0]])


def cartpole_rate(x, u, pole=0.1):
    s, c = np.sin(x[2]), np.cos(x[2])
    push = (u[0] + pole * s * (0.5 * x[3] ** 2 - 9.81 * c)) / (1 + pole * s**2)
    return np.array([x[1], push, x[3], (9.81 * s - push * c) / 0.5])


def qmul(a, b):
    vector = a[0] * b[1:] + b[0] * a[1:] + np.cross(a[1:], b[1:])
    return np.array([a[0] * b[0] - a[1:] @ b[1:], *vector])


def conj(q):
    return q * [1, -1, -1, -1]


def quadrotor_rate(x, u):
    q, w, inertia = x[6:10], x[10:], np.array([0.0025, 0.0021, 0.0043])
    mixer = np.array([[1, -1, -1, 1], [-1, -1, 1, 1], [0.22, -0.22, 0.22, -0.22]]) / 10
    # The third column of the rotation matrix, in the form that takes q's length to be 1.
    up = [2 * (q[1] * q[3] + q[0] * q[2]), 2 * (q[2] * q[3] - q[0] * q[1])]
    up = np.array([*up, 1 - 2 * (q[1] ** 2 + q[2] ** 2)])
    spin = (mixer @ u - np.cross(w, inertia * w)) / inertia
    turn = qmul(q, np.array([0, *w])) / 2
    return np.concatenate([x[3:6], up * u.sum() / 0.75 - [0, 0, 9.81], turn, spin])


def quadrotor_step(x, u):
    x = rk4(quadrotor_rate, 0.002)(x, u)
    x[6:10] /= np.sqrt(x[6:10] @ x[6:10])
    return x


cell_step = rk4(cell_rate, 1)
cartpole_step = rk4(cartpole_rate, 0.01)


def slopes(function, x):
    """By the complex step, which is exact to rounding."""
    return np.transpose([function(x + 1e-30j * move).imag / 1e-30 for move in np.eye(len(x))])


def wrapped(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi


def ekf(step, measure, data, x, figures, residual=np.subtract):
    """The textbook filter in Joseph's form. Gives rows of the estimates, deviations and nis."""
    p, q, r = (np.diag(np.square(np.asarray(figure, float))) for figure in figures)
    x, rows = np.asarray(x, float), []
    for u, y in zip(*data, strict=True):
        seen = ~np.isnan(y)
        h, noise = slopes(lambda z, u=u: measure(z, u), x)[seen], r[np.ix_(seen, seen)]
        e, s = residual(y, measure(x, u))[seen], h @ p @ h.T + noise
        gain = p @ h.T @ np.linalg.inv(s)
        rest = np.eye(len(x)) - gain @ h
        x, p = x + gain @ e, rest @ p @ rest.T + gain @ noise @ gain.T
        rows.append([*x, *np.sqrt(np.diag(p)), e @ np.linalg.solve(s, e)])
        f = slopes(lambda z, u=u: step(z, u), x)
        x, p = step(x, u), f @ p @ f.T + q
    return np.array(rows)


def simulate(step, x, inputs, disturbance=None):
    states = [np.asarray(x, float)]
    for k, u in enumerate(inputs[:-1]):
        states.append(step(states[-1], u) + (0 if disturbance is None else disturbance[k]))
    return np.array(states)


def cell_data(seed, rows, process=(0, 0, 0)):
    """Synthetic: the currents, the true states from a charge of 0.8, and voltages with noise."""
    rng = np.random.default_rng(seed)
    current = np.repeat(rng.uniform(-3, 1, rows // 20 + 1), 20)[:rows, np.newaxis]
    truth = simulate(cell_step, [0.8, 0, 0], current, rng.normal(0, process, (rows, 3)))
    return current, truth, cell_voltage(truth.T, current.T).T + rng.normal(0, 0.002, (rows, 1))


def table(text):
    """The columns of a command's CSV, by name."""
    rows = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, ndmin=2)
    return dict(zip(text.partition("\n")[0].split(","), rows.T, strict=True))


def write_log(path, step, **columns):
    rows = np.column_stack(list(columns.values()))
    rows = np.column_stack([step * np.arange(len(rows)), rows])
    lines = [",".join("" if np.isnan(value) else f"{value:.12g}" for value in row) for row in rows]
    path.write_text("\n".join([",".join(["t", *columns]), *lines]) + "\n")
    return path
