# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Linearisation, Jacobians along a rollout, Kalman filters and controllers."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _ffi
from . import _control as c
from . import _model as base
from ._ffi import Array, Report, Values
from .errors import InputError
from .model import Model, parse

__all__ = [
    "Filter",
    "Jacobians",
    "Kalman",
    "Linear",
    "Regulator",
    "closed_loop",
    "estimate",
    "jacobians",
    "kalman",
    "linearize",
    "lqr",
    "tune_filter",
    "with_controller",
    "with_filter",
    "with_jacobians",
]

# "x,angle" or ["x", "angle"]. A vector's name stands for its elements.
Names = str | Sequence[str]


@dataclass(frozen=True)
class Linear:
    """x[k + 1] = A x[k] + B u[k] and y[k] = C x[k] + D u[k], in deviations from `x`, `u` and `y`.

    The past values of a delayed input follow the plant's states. `rate` is dx/dt at the point, and
    `rate_A` and `rate_B` are its derivatives, as if no input were delayed.
    """

    A: Array
    B: Array
    C: Array
    D: Array
    dt: float
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    measured: tuple[str, ...]
    x: Array
    u: Array
    y: Array
    rate: Array
    rate_A: Array  # noqa: N815
    rate_B: Array  # noqa: N815


class Kalman(NamedTuple):
    """A steady-state filter: x += gain (y - C x). `spread` is each innovation's deviation."""

    gain: Array
    spread: Array
    decay: float


@dataclass(frozen=True)
class Regulator:
    """u = u0 - K e, for the `commands` u and the `errors` e. `description` is the controller."""

    K: Array
    commands: tuple[str, ...]
    errors: tuple[str, ...]
    decay: float
    linear: Linear
    description: str


class Jacobians(NamedTuple):
    """A rollout of n steps: n + 1 `states`, and the `outputs` and matrices before each step."""

    states: Array
    outputs: Array
    A: Array
    B: Array
    C: Array
    D: Array


@dataclass(frozen=True)
class Filter:
    """An extended Kalman filter, as the options of `hrpinnctl estimate` describe one.

    A figure is one number for all, a sequence in order, or a mapping from names. The filter's
    states are the plant's and then the parameters in `estimate`.
    """

    measure: Names | None = None
    noise: Values | None = None
    process_noise: Values | None = None
    state: Values | None = None
    state_sd: Values | None = None
    estimate: Names | None = None
    dead_reckon: Names | None = None
    gate: float = 0
    threshold: float = 3
    persistence: int = 10
    divergence: float = 100
    iterations: int = 1
    covariance: bool = False


def _joined(names: Names | None) -> str | None:
    return names if names is None or isinstance(names, str) else ",".join(names)


def _field(names: Names | None) -> bytes | None:
    return None if (text := _joined(names)) is None else _ffi.text(text)


def _variables(address: int, count: int) -> tuple[tuple[str, ...], Array]:
    found = (base.Variable * count).from_address(address)
    return tuple(v.name.decode() for v in found), np.array([v.value for v in found], np.float64)


def _select(pointer: int, among: int, names: Names | None) -> tuple[str, ...]:
    count = ctypes.c_uint32()
    address = c.hrpinn_model_select(pointer, among, _joined(names), count)
    try:
        return _variables(address, count.value)[0]
    finally:
        _ffi.free(address)


def _copied(address: int, *shape: int) -> Array:
    values = (ctypes.c_double * int(np.prod(shape))).from_address(address)
    return np.array(values, np.float64).reshape(shape)


def _given(what: str, values: Values | None, names: Sequence[str]) -> Array:
    """NaN, which the library takes as its default, stands for what is left out by name."""
    missing = np.full(len(names), np.nan)
    if values is None:
        return missing
    _arrays.finite(what, _arrays.vector(what, values, names, np.zeros(len(names))), names)
    return _arrays.vector(what, values, names, missing).copy()


def _figures(what: str, values: Any, names: Sequence[str]) -> Array:
    """As `_given()`, but one number stands for all, or for all of a vector."""
    if values is not None and not _arrays.is_named(values) and np.ndim(values) == 0:
        values = [values] * len(names)
    elif isinstance(values, dict):
        sizes = {key: sum(f"{key}_{i}" in names for i in range(len(names))) for key in values}
        values = {
            key: [value] * sizes[key] if key not in names and np.ndim(value) == 0 else value
            for key, value in values.items()
        }
    return _given(what, values, names)


def _linear(address: int) -> Linear:
    found = c.Linear.from_address(address)
    size, n, m, p = found.states, found.plant_states, found.inputs, found.measurements
    (states, x), (inputs, u) = _variables(found.x, size), _variables(found.u, m)
    measured, y = _variables(found.y, p)
    return Linear(
        A=_copied(found.A, size, size),
        B=_copied(found.B, size, m),
        C=_copied(found.C, p, size),
        D=_copied(found.D, p, m),
        dt=found.step,
        states=states,
        inputs=inputs,
        measured=measured,
        x=x,
        u=u,
        y=y,
        rate=_copied(found.rate, n),
        rate_A=_copied(found.rate_A, n, n),
        rate_B=_copied(found.rate_B, n, m),
    )


@contextmanager
def _linearized(
    model: Model, state: Values | None, inputs: Values | None, measure: Names | None
) -> Iterator[int]:
    point = _given("state", state, model.states), _given("inputs", inputs, model.inputs)
    with model._model() as pointer:
        address = c.hrpinn_linearize(pointer, *point, _joined(measure))
    try:
        model._note_run(False)
        yield address
    finally:
        c.hrpinn_linear_free(address)


def linearize(
    model: Model,
    state: Values | None = None,
    inputs: Values | None = None,
    *,
    measure: Names | None = None,
) -> Linear:
    """The exact derivatives of one step. C and D are for the outputs, or else for the states."""
    with _linearized(model, state, inputs, measure) as address:
        return _linear(address)


def kalman(
    model: Model,
    state: Values | None = None,
    inputs: Values | None = None,
    *,
    noise: Values,
    process_noise: Values,
    measure: Names | None = None,
) -> Kalman:
    """The steady-state Kalman gain at a point, for these standard deviations."""
    with _linearized(model, state, inputs, measure) as address:
        linear = c.Linear.from_address(address)
        measured = _variables(linear.y, linear.measurements)[0]
        disturbance = np.nan_to_num(_figures("process_noise", process_noise, model.states))
        design = c.hrpinn_kalman_design(address, disturbance, _figures("noise", noise, measured))
    found, p = c.Kalman.from_address(design), len(measured)
    try:
        return Kalman(
            _copied(found.gain, len(disturbance), p), _copied(found.spread, p), found.decay
        )
    finally:
        _ffi.free(design)


def lqr(
    model: Model,
    state: Values | None = None,
    inputs: Values | None = None,
    *,
    state_weight: Values | None = None,
    input_weight: Values | None = None,
    command: Names | None = None,
    track: Names | None = None,
    integral_weight: Values | None = None,
    low: Values | None = None,
    high: Values | None = None,
) -> Regulator:
    """A linear-quadratic regulator. What `state` and `inputs` leave out makes them an equilibrium.

    The weights are the diagonals of Q and R. Each signal in `track` gets a set point and, if it has
    an `integral_weight`, integral action. Commands stay within `low` and `high`.
    """
    with model._model() as pointer:
        commands = _select(pointer, c.INPUTS, command)
        arrays = {
            "state": _given("state", state, model.states),
            "inputs": _given("inputs", inputs, model.inputs),
            "state_weight": _figures("state_weight", state_weight, model.states),
            "input_weight": _figures("input_weight", input_weight, commands),
            "integral_weight": _figures(
                "integral_weight", integral_weight, _select(pointer, c.MEASURED, track or "")
            ),
            "low": _figures("low", low, commands),
            "high": _figures("high", high, commands),
        }
        if integral_weight is not None and not track:
            raise InputError("integral_weight needs signals to track")
        fields = {name: _ffi.address(array) for name, array in arrays.items()}
        options = c.LqrOptions(command=_field(command), track=_field(track), **fields)
        address = c.hrpinn_lqr_design(pointer, options)
    try:
        found = c.Lqr.from_address(address)
        model._note_run(False)
        return Regulator(
            K=_copied(found.gain, found.commands, found.errors),
            commands=commands,
            errors=_variables(found.e, found.errors)[0],
            decay=found.decay,
            linear=_linear(found.linear),
            description=found.description.decode(),
        )
    finally:
        c.hrpinn_lqr_free(address)


def _derived(model: Model, address: int) -> Model:
    derived = Model._from_model(address, model._options)
    derived._untrained = model._untrained
    return derived


def with_jacobians(model: Model) -> Model:
    """The model compiled with its Jacobians, for many calls of `jacobians()`, or to export."""
    with model._model() as pointer:
        return _derived(model, c.hrpinn_model_with_jacobians(pointer))


def jacobians(
    model: Model,
    state: Values | None = None,
    inputs: Values | None = None,
    steps: int | None = None,
) -> Jacobians:
    """A rollout with A, B, C and D at each step. `inputs` is a row for each step, or one to hold.

    Unless the model comes from `with_jacobians()`, each call compiles it anew.
    """
    if not any(name.endswith("]") for name in model.outputs):
        with with_jacobians(model) as compiled:
            return jacobians(compiled, state, inputs, steps)
    given = model._input_rows(inputs)
    steps = model._steps(len(given) if steps is None else steps, len(given))
    given = np.ascontiguousarray(np.broadcast_to(given[:steps], (steps, given.shape[1])))
    now, rows = model._state(state).copy(), np.empty((steps, len(model.columns)))
    with model._runner() as runner:
        base.hrpinn_runner_start(runner, now)
    with model._program() as program:
        handle = c.hrpinn_jacobian_open(program)
        try:
            sizes = c.Sparsity.from_address(c.hrpinn_jacobian_sparsity(handle))
            n, m, p = sizes.states, sizes.inputs, sizes.outputs
            blocks = [np.empty((steps, *shape)) for shape in ((n, n), (n, m), (p, n), (p, m))]
            c.hrpinn_jacobian_rollout(handle, now, steps, given, rows, None)
            c.hrpinn_jacobian_expand(handle, rows, steps, c.Matrices(*map(_ffi.address, blocks)))
        finally:
            c.hrpinn_jacobian_close(handle)
    model._note_run(False)
    return Jacobians(np.vstack([rows[:, :n], now]), rows[:, n : n + p].copy(), *blocks)


class _FilterOptions:
    """A struct hrpinn_filter_options, with the arrays that it points to."""

    def __init__(self, model: Model, pointer: int, design: Filter) -> None:
        self.measured = _select(pointer, c.MEASURED, design.measure)
        self.states = model.states + _select(pointer, c.PARAMETERS, design.estimate)
        self.noise = _figures("noise", design.noise, self.measured)
        self.process_noise = self._by_state(model, "process_noise", design.process_noise)
        self.start_sd = self._by_state(model, "state_sd", design.state_sd)
        self.start = self._by_state(model, "state", design.state)
        self.struct = c.FilterOptions(
            measure=_field(design.measure),
            estimate=_field(design.estimate),
            dead_reckon=_field(design.dead_reckon),
            noise=_ffi.address(self.noise),
            start=_ffi.address(self.start),
            gate=design.gate,
            threshold=design.threshold,
            divergence=design.divergence,
            persistence=_ffi.whole("persistence", design.persistence, 1, 10**9),
            iterations=_ffi.whole("iterations", design.iterations, 1, 2**31),
            covariance=design.covariance,
        )
        if design.process_noise is not None:
            self.struct.process_noise = _ffi.address(self.process_noise)
        if design.state_sd is not None:
            self.struct.start_sd = _ffi.address(self.start_sd)

    def _by_state(self, model: Model, what: str, values: Any) -> Array:
        """One number, or one for each of the plant's states, leaves the parameters out."""
        names = self.states
        if not _arrays.is_named(values) and np.size(values) in (1, len(model.states)):
            names = model.states
        rest = np.full(len(self.states) - len(names), np.nan)
        return np.concatenate([_figures(what, values, names), rest])


def _check_step(model: Model, state: Array | None = None, inputs: Array | None = None) -> None:
    """A derived model has no rates of its own to check."""
    with model._runner() as runner:
        base.hrpinn_runner_check_step(runner, state, inputs)


def with_filter(model: Model, design: Filter) -> Model:
    """The model inside its filter, to step, to run in a loop or to export.

    The inputs are the plant's and then the measurements, of which NaN is a missing sample.
    """
    with model._model() as pointer:
        options = _FilterOptions(model, pointer, design)
        _check_step(model)
        return _derived(model, c.hrpinn_model_with_filter(pointer, options.struct))


def tune_filter(
    model: Model, data: Values, design: Filter, *, progress: Report | None = None
) -> Filter:
    """`design`, with the noise figures that it leaves out chosen from healthy `data`."""
    with model._model() as pointer, _ffi.progress(progress) as hooks:
        options = _FilterOptions(model, pointer, design)
        samples = _arrays.rows("data", data, model.inputs + options.measured)
        noise, disturbance = options.noise, options.process_noise
        c.hrpinn_filter_tune(
            pointer, options.struct, samples, len(samples), noise, disturbance, hooks
        )
    return replace(
        design,
        noise=dict(zip(options.measured, noise.tolist(), strict=True)),
        process_noise=dict(zip(options.states, disturbance.tolist(), strict=True)),
    )


def estimate(model: Model, data: Values, design: Filter) -> dict[str, Array]:
    """Runs a filter over `data`, which has a row of the inputs and measurements for each step.

    Gives the columns of `hrpinnctl estimate`, by name.
    """
    with with_filter(model, design) as filtered:
        samples = _arrays.rows("data", data, filtered.inputs)
        rows = filtered.rollout(None, samples, len(samples) - 1)[:, len(filtered.states) :]
        estimates = filtered.states + model.outputs
        names = estimates + filtered.outputs[len(estimates) :]
    return dict(zip(names, rows.T.copy(), strict=True))


def _join(
    model: Model,
    controller: Model | Regulator | str,
    design: Filter | None,
    options: c.ControllerOptions,
    sensor_noise: Values | None = None,
) -> Model:
    with ExitStack() as stack:
        if isinstance(controller, Regulator):
            controller = controller.description
        if isinstance(controller, str):
            controller = stack.enter_context(parse(controller, "reference"))
        pointer, sensors = stack.enter_context(model._model()), model.columns
        if design is not None:
            estimator = _FilterOptions(model, pointer, design)
            options.filter, sensors = ctypes.addressof(estimator.struct), estimator.measured
        if sensor_noise is not None:
            noise = _figures("sensor_noise", sensor_noise, sensors)
            options.sensor_noise = _ffi.address(noise)
        law = stack.enter_context(controller._model())
        _check_step(model)
        joined = c.hrpinn_model_with_controller(pointer, law, options)
    return _derived(model, joined)


def with_controller(
    model: Model,
    controller: Model | Regulator | str,
    design: Filter | None = None,
    *,
    fade: float = 0,
) -> Model:
    """Model, filter and controller as one program, from sensors and set points to commands.

    `controller` may be a description's text. `fade` is how many seconds the commands take to pass
    to this program after a swap; by default, 50 steps.
    """
    return _join(model, controller, design, c.ControllerOptions(fade=fade))


def closed_loop(
    model: Model,
    controller: Model | Regulator | str,
    design: Filter | None = None,
    *,
    plant: Model | None = None,
    sensor_noise: Values | None = None,
    seed: int = 0,
) -> Model:
    """The same program around a simulated `plant`, by default the model, for `rollout()`.

    Its states are that plant's, and its inputs are the set points.
    """
    options = c.ControllerOptions(simulate=True, seed=_ffi.whole("seed", seed, 0, 2**32 - 1))
    if plant is None:
        return _join(model, controller, design, options, sensor_noise)
    _check_step(plant)
    with plant._model() as options.plant:
        return _join(model, controller, design, options, sensor_noise)
