# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A model that is ready to step."""

import ctypes
import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _arrays, _core, _ffi
from . import _model as c
from ._ffi import Array, Report, Values
from .errors import BlowUpError, InputError, RangeWarning

if TYPE_CHECKING:
    from . import control, importing, symbolic, training

__all__ = ["Batch", "Model", "Variable", "Verification", "load", "parse", "unload"]

Backend = Literal["kernel", "user", "reference"]
FilePath = str | os.PathLike[str]

MAX_STEPS = 1 << 48
MAX_BUDGET = 1 << 30
_OUTCOME = np.dtype(c.Outcome)


@dataclass(frozen=True)
class Variable:
    """A signal or a parameter. For a network's input, `low` to `high` is its trained range."""

    name: str
    value: float
    low: float
    high: float
    wraps: bool
    discrete: bool
    trainable: bool
    tunable: bool
    optional: bool


class Batch(NamedTuple):
    """Rollouts side by side. After a trajectory's fault its rows are NaN."""

    rows: Array
    finals: Array
    failed: NDArray[np.bool_]
    left_trained_range: NDArray[np.bool_]


@dataclass(frozen=True)
class Verification:
    """What `hrpinnctl verify` reports. It is true if the model passed."""

    failure: str | None
    kernel: str
    reference: str
    steps_compared: int
    worst_share_of_tolerance: float
    trajectory_gap: float
    half_step_gap: float
    left_trained_range: bool

    def __bool__(self) -> bool:
        return self.failure is None


def _variables(address: int, count: int) -> tuple[Variable, ...]:
    flags = c.WRAPS, c.DISCRETE, c.TRAINABLE, c.TUNABLE, c.OPTIONAL
    return tuple(
        Variable(v.name.decode(), v.value, v.low, v.high, *(bool(v.flags & f) for f in flags))
        for v in (c.Variable * count).from_address(address)
    )


def _owned_variables(function: Any, *arguments: int) -> dict[str, Variable]:
    count = ctypes.c_uint32()
    address = function(*arguments, count)
    try:
        return {variable.name: variable for variable in _variables(address, count.value)}
    finally:
        _ffi.free(address)


def runner_options(
    backend: Backend = "user",
    layers: bool = False,
    budget: int = 0,
    native: bool = False,
) -> c.RunnerOptions:
    how = c.CompileOptions(0, bool(layers), _ffi.whole("budget", budget, 0, MAX_BUDGET))
    return c.RunnerOptions(_ffi.choice("backend", backend, c.BACKENDS), how, bool(native))


class Model(_core.Handle):
    """A plant, a network or both, compiled for one backend. `load()` and `parse()` make one.

    A state or a row of inputs is a sequence in the order of `states` or `inputs`, or a mapping
    from their names. Threads may share a model, and then take turns.
    """

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    dt: float
    name: str
    backend: str
    _options: c.RunnerOptions

    if TYPE_CHECKING:  # __init__.py attaches these, since their modules import this one
        to_casadi = symbolic.to_casadi
        quantize = importing.quantize
        quantization_study = importing.quantization_study
        train = training.train
        score = training.score
        plot = training.plot
        linearize = control.linearize
        kalman = control.kalman
        lqr = control.lqr
        jacobians = control.jacobians
        with_jacobians = control.with_jacobians
        with_filter = control.with_filter
        tune_filter = control.tune_filter
        estimate = control.estimate
        with_controller = control.with_controller
        closed_loop = control.closed_loop

    def __init__(self) -> None:
        raise TypeError("a Model comes from hrpinn.load() or hrpinn.parse()")

    @classmethod
    def _from_runner(cls, runner: int, options: c.RunnerOptions) -> Self:
        """Takes over a struct hrpinn_runner."""
        self = cls.__new__(cls)
        self._attach(runner)
        self._options = options
        self.backend = c.BACKENDS[options.backend]
        self.name = os.fsdecode(c.hrpinn_runner_origin(runner))
        self._describe(runner)
        return self

    @classmethod
    def _from_model(cls, model: int, options: c.RunnerOptions | None = None) -> Self:
        """Takes over a struct hrpinn_model, even on failure."""
        options = options or runner_options()
        try:
            return cls._from_runner(c.hrpinn_runner_create(model, options), options)
        finally:
            c.hrpinn_model_free(model)

    def _describe(self, runner: int) -> None:
        info = c.Info.from_address(c.hrpinn_runner_info(runner))
        first_output = info.states + info.inputs
        self._signals = _variables(c.hrpinn_runner_signals(runner), first_output + info.outputs)
        names = tuple(signal.name for signal in self._signals)
        self.states, self.inputs = names[: info.states], names[info.states : first_output]
        self.outputs = names[first_output:]
        self.dt = info.step
        self._no_inputs = np.zeros((1, info.inputs))
        self._needed = [not s.optional for s in self._signals[info.states : first_output]]
        self._width = info.states + info.outputs
        self._untrained = False
        if model := c.hrpinn_runner_model(runner):
            c.hrpinn_model_info(model, about := c.ModelInfo())
            self._untrained = about.untrained

    @contextmanager
    def _runner(self) -> Iterator[int]:
        """The struct hrpinn_runner, for this thread alone."""
        runner = self._acquire()
        try:
            yield runner
        finally:
            self._release()

    @contextmanager
    def _model(self) -> Iterator[int]:
        """A copy of the struct hrpinn_model, with the present parameters."""
        with self._runner() as runner:
            if not (model := c.hrpinn_runner_model(runner)):
                raise InputError(f"{self.name} is a compiled program; this needs the model's file")
            copy = c.hrpinn_model_copy(model)
        try:
            yield copy
        finally:
            c.hrpinn_model_free(copy)

    @contextmanager
    def _program(self) -> Iterator[int]:
        """The struct hrpinn, for this thread alone."""
        with self._runner() as runner:
            if not (program := c.hrpinn_runner_program(runner)):
                raise InputError("this needs the kernel or the user backend")
            yield program

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        signals = f"states={self.states}, inputs={self.inputs}, outputs={self.outputs}"
        return f"<hrpinn.Model {self.name!r}: {signals}, dt={self.dt}, backend={self.backend!r}>"

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def copy(self, backend: Backend | None = None, *, substeps: int | None = None) -> Self:
        """An independent model with the same parameters, on the same backend or another."""
        options = c.RunnerOptions.from_buffer_copy(self._options)
        if backend is not None:
            options.backend = runner_options(backend).backend
            options.native &= backend != "reference"
        if substeps is None:
            with self._runner() as runner:
                return self._from_runner(c.hrpinn_runner_reopen(runner, options.backend), options)
        with self._model() as model:
            c.hrpinn_model_set_substeps(model, substeps)
            return self._from_runner(c.hrpinn_runner_create(model, options), options)

    def network(self, normalized: bool = False) -> Self:
        """The network alone, for `evaluate()`: in physical units, or without its scaling."""
        options = c.RunnerOptions.from_buffer_copy(self._options)
        options.compile.target = c.TARGETS.index("normalized" if normalized else "network")
        with self._model() as model:
            return self._from_runner(c.hrpinn_runner_create(model, options), options)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a rollout's columns."""
        return self.states + self.outputs

    @property
    def start(self) -> Array:
        """Where the states start unless they are given."""
        return np.array([signal.value for signal in self._signals[: len(self.states)]])

    @property
    def variables(self) -> dict[str, Variable]:
        """Every signal and parameter, with its bounds."""
        return {signal.name: signal for signal in self._signals} | self._parameters()

    def _parameters(self) -> dict[str, Variable]:
        with self._runner() as runner:
            return _owned_variables(c.hrpinn_runner_parameters, runner)

    @property
    def parameters(self) -> Mapping[str, float]:
        """The present values. `set()` changes them."""
        return MappingProxyType({name: p.value for name, p in self._parameters().items()})

    @property
    def trained_range(self) -> dict[str, tuple[float, float]]:
        """For each input of the network."""
        with self._model() as model:
            inputs = _owned_variables(c.hrpinn_model_variables, model, c.NETWORK_INPUTS)
        return {name: (variable.low, variable.high) for name, variable in inputs.items()}

    @property
    def description(self) -> str:
        """The plant's text, with the present parameters."""
        with self._model() as model:
            return c.hrpinn_model_description(model)

    @property
    def info(self) -> dict[str, Any]:
        """The compiled program's size, cost and accuracy, as `hrpinnctl info` names them."""
        with self._runner() as runner:
            info = c.Info.from_address(c.hrpinn_runner_info(runner))
            method = c.hrpinn_runner_method(runner, None)
            return {
                "shape": info.summary.decode(errors="replace"),
                "parameters": info.parameters,
                "program_bytes": info.size,
                "ops": info.ops,
                "worst_case_cost_cycles": info.cost,
                "compiler_error": info.error,
                "native": info.native,
                "method": method and method.decode(),
            }

    def set(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Sets parameters, all or none. One that is not tunable makes the model compile again."""
        names, numbers = _arrays.settings({**(values or {}), **more})
        with self._runner() as runner:
            c.hrpinn_runner_set(runner, _ffi.texts(names), numbers, len(names))
            self._describe(runner)

    def reset(self) -> None:
        """Makes the next `step()` the first of a run: delayed inputs forget their past."""
        with self._runner() as runner:
            c.hrpinn_runner_reset(runner)

    def _state(self, state: Values | None) -> Array:
        if state is None:
            return self.start
        array = _arrays.vector("state", state, self.states, self.start)
        return _arrays.finite("state", array, self.states)

    def _input_row(self, inputs: Values | None) -> Array:
        if inputs is None:
            return self._input_rows(None)[0]
        return _arrays.vector("inputs", inputs, self.inputs)

    def _input_rows(self, inputs: Values | None) -> Array:
        if hasattr(inputs, "columns") and _arrays.is_named(inputs):
            return self._frame_rows(inputs)
        if inputs is not None:
            return _arrays.rows("inputs", inputs, self.inputs)
        if self.inputs:
            _ffi.warn(f"no inputs were given, so {', '.join(self.inputs)} are taken as zero")
        return self._no_inputs

    def _frame_rows(self, frame: Any) -> Array:
        table, rows = _arrays.table(frame), np.empty((len(frame), len(self.inputs)))
        columns = np.array([_ffi.address(column) for column in table.values()], np.uintp)
        with self._runner() as runner:
            c.hrpinn_runner_inputs(
                runner, _ffi.texts(list(table)), columns, len(table), len(rows), rows
            )
        return _arrays.rows("inputs", rows, self.inputs)

    def _steps(self, steps: int | None, rows: int) -> int:
        if steps is None and rows == 1:
            raise InputError("expected steps, or several rows of inputs")
        steps = _ffi.whole("steps", rows - 1 if steps is None else steps, 0, MAX_STEPS)
        if 1 < rows < steps:
            raise InputError(f"inputs: found {rows} rows, too few for {steps} steps")
        return steps

    def _note_run(self, left_range: bool) -> None:
        if self._untrained:
            _ffi.warn(f"{self.name} has no trained network, so its residual is taken as zero")
        if left_range:
            _ffi.warn(
                f"{self.name}: the network left the range that it was trained on", RangeWarning
            )

    def _plan(
        self, inputs: Values | None, steps: int | None, every: int = 1
    ) -> tuple[Array, int, int]:
        """For a rollout whose arguments are not plain."""
        rows = self._input_rows(inputs)
        return rows, self._steps(steps, len(rows)), _ffi.whole("every", every, 1, MAX_STEPS)

    def _conclude(self, rows: Array, status: int, written: int, left_range: int) -> Array:
        """For a rollout that has something to report."""
        error = _ffi.last_error(-status) if status else None
        self._note_run(bool(left_range))
        if isinstance(error, BlowUpError):
            error.rows = rows[:written]
        if error:
            raise error
        return rows

    def evaluate(self, inputs: Values) -> Array:
        """The network's outputs, a row for each row of its inputs, as `hrpinnctl eval` gives."""
        if self.dt:
            with self.network() as network:
                return network.evaluate(inputs)
        points = self._input_rows(inputs)
        return self.rollout(None, points, len(points) - 1)

    def batch(
        self,
        state: Values | None,
        inputs: Values,
        steps: int | None = None,
        *,
        every: int = 1,
        check: bool = True,
    ) -> Batch:
        """Rollouts from one state. `inputs[i]` drives trajectory i, as in `rollout()`.

        A trajectory that blows up ends alone, and is marked in `failed`.
        """
        start, given = self._state(state).copy(), _arrays.stack("inputs", inputs, self.inputs)
        count, steps = len(given), self._steps(steps, given.shape[1])
        every = _ffi.whole("every", every, 1, MAX_STEPS)
        rows = np.empty((count, steps // every + 1, self._width))
        finals = np.empty((count, len(start)))
        outcomes: Any = np.zeros(count, _OUTCOME)
        run = c.Trajectory(
            state=_ffi.address(start),
            steps=steps,
            inputs=_ffi.address(given),
            input_rows=given.shape[1],
            every=every,
            rows=_ffi.address(rows),
            flags=c.FIRST_ROW | (c.CHECK_RANGE if check else 0),
        )
        with self._runner() as runner, _ffi.progress() as progress:
            c.hrpinn_runner_start(runner, start)
            if check and steps:
                c.hrpinn_runner_check_step(runner, start, given)
            c.hrpinn_runner_batch(runner, run, count, finals, outcomes, progress)
        if (outcomes["error"] == errno.EDOM).any():
            _arrays.finite("inputs", given, self.inputs)
        for i in np.flatnonzero(outcomes["error"]):
            rows[i, outcomes["rows"][i] :] = np.nan
        self._note_run(bool(outcomes["out_of_range"].any()))
        return Batch(rows, finals, outcomes["error"] != 0, outcomes["out_of_range"] != 0)

    def verify(
        self,
        state: Values | None = None,
        inputs: Values | None = None,
        steps: int | None = None,
        *,
        progress: Report | None = None,
    ) -> Verification:
        """Compares the backends, and the step with half of it, as `hrpinnctl verify` does."""
        options, found = c.VerifyOptions(), c.Verification()
        start = self._state(state)
        if state is not None:
            options.state = _ffi.address(start)
        if inputs is not None:
            rows = self._input_rows(inputs)
            options.inputs, options.input_rows = _ffi.address(rows), len(rows)
        if steps is not None or options.input_rows > 1:
            options.steps = _ffi.whole(
                "steps", self._steps(steps, options.input_rows), 1, MAX_STEPS
            )
        with self._runner() as runner, _ffi.progress(progress) as hooks:
            c.hrpinn_runner_verify(runner, options, hooks, found)
        words = "not checked", "agrees", "differs"
        return Verification(
            found.failure.decode(errors="replace") or None,
            words[found.kernel],
            words[found.reference],
            found.steps_compared,
            found.worst_share,
            found.trajectory_gap,
            found.half_step_gap,
            found.left_trained_range,
        )

    def save(self, path: FilePath) -> None:
        """Writes a native model, or a .khrp file. It never replaces a file of another kind."""
        with self._model() as model:
            c.hrpinn_model_save(model, os.fspath(path))

    def export(self, path: FilePath, format: str | None = None) -> None:
        """Writes what `hrpinnctl export` does, in `format` or by the path's extension."""
        with self._model() as model:
            c.hrpinn_model_export(model, os.fspath(path), format, self._options.compile)

    def keep(self, name: str, replace: bool = False) -> None:
        """Leaves a model of the kernel backend loaded under `name`, as `hrpinnctl load` does."""
        with self._runner() as runner:
            c.hrpinn_runner_keep(runner, _ffi.text(name).decode(), replace)


def load(
    source: FilePath,
    backend: Backend = "user",
    *,
    layers: bool = False,
    budget: int = 0,
    native: bool = False,
) -> Model:
    """Opens a model file, a plant description, a program file, or a name that the kernel keeps."""
    options = runner_options(backend, layers, budget, native)
    return Model._from_runner(c.hrpinn_runner_open(os.fspath(source), options), options)


def parse(
    description: str | bytes,
    backend: Backend = "user",
    *,
    layers: bool = False,
    budget: int = 0,
    native: bool = False,
) -> Model:
    """Makes a model of a plant description, or of the bytes of a model file."""
    options = runner_options(backend, layers, budget, native)
    data = description if isinstance(description, bytes) else _ffi.text(description)
    return Model._from_model(c.hrpinn_model_parse(data, len(data), None), options)


def unload(name: str) -> None:
    """Removes a name that the kernel keeps."""
    c.hrpinn_unload(_ffi.text(name).decode())
    c.hrpinn_native_tidy()
