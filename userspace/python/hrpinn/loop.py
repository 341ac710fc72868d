# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Steps a model on a period, in the kernel or in a thread of this process."""

import ctypes
import errno
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from . import _arrays, _ffi
from . import _loop as c
from ._ffi import Array, Values
from ._model import hrpinn_runner_check_step, hrpinn_runner_start
from .errors import InputError, RangeWarning
from .model import FilePath, Model

__all__ = ["Loop", "Row"]

WAIT_MS = 50  # between looks at Ctrl-C and at close()


@dataclass(frozen=True)
class Row:
    """What one period gave. `lost` counts the rows before it that will never be read."""

    sequence: int
    time: float
    state: Array
    outputs: Array
    innovations: Array
    sample: int
    lost: int
    late: bool
    stale: bool
    left_trained_range: bool
    alarm: bool


def _nanoseconds(name: str, seconds: float | None) -> int:
    if seconds is None:
        return 0
    if not 1e-9 <= seconds < 4e9:
        raise InputError(f"{name}: found {seconds}, expected a positive number of seconds")
    return round(seconds * 1e9)


class Loop:
    """A periodic loop. `with` starts it, and ends it with its actuators safe.

    The options are those of `hrpinnctl loop`, with times in seconds. One thread may write while
    another reads.
    """

    _loop = 0

    def __init__(
        self,
        model: Model,
        state: Values | None = None,
        inputs: Values | None = None,
        *,
        cycles: int = 0,
        period: float | None = None,
        any_period: bool = False,
        ports: FilePath | None = None,
        observer: FilePath | None = None,
        cpu: int | None = None,
        priority: int | None = None,
        context: Literal["any", "interrupt", "thread"] = "any",
        overrun: Literal["catch-up", "skip", "stop"] = "catch-up",
        stale_limit: int | None = None,
        heartbeat: float | None = None,
        early: bool = False,
        early_by: float | None = None,
        stop_on_alarm: bool = False,
        timed_samples: bool = False,
        row_slots: int = 0,
        sample_slots: int = 0,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"found {type(model).__name__}, expected a Model")
        c.hrpinn_loop_defaults(config := c.Config())
        config.period_ns = _nanoseconds("period", period)
        config.flags = (c.ANY_PERIOD if any_period else 0) | (
            c.TIMED_SAMPLES if timed_samples else 0
        )
        config.cycles = _ffi.whole("cycles", cycles, 0, 1 << 62)
        config.cpu = -1 if cpu is None else _ffi.whole("cpu", cpu, 0, 1 << 20)
        if priority is not None or model.backend == "user":
            config.priority = _ffi.whole("priority", priority or 0, 0, 99)
        config.overrun = _ffi.choice("overrun", overrun, c.OVERRUNS)
        config.stale = stale_limit is not None
        config.stale_limit = _ffi.whole("stale_limit", stale_limit or 0, 0, 1 << 31)
        config.row_slots = _ffi.whole("row_slots", row_slots, 0, 1 << 31)
        config.sample_slots = _ffi.whole("sample_slots", sample_slots, 0, 1 << 31)
        options = c.Options(
            flags=(c.STOP_ON_ALARM if stop_on_alarm else 0) | (c.MEASURE_EARLY if early else 0),
            context=_ffi.choice("context", context, c.CONTEXTS),
            early_ns=_nanoseconds("early_by", early_by),
            heartbeat_ns=_nanoseconds("heartbeat", heartbeat),
        )
        start = model._state(state).copy()
        first = None if inputs is None else model._input_row(inputs)
        with model._runner() as runner:
            hrpinn_runner_start(runner, start)
            hrpinn_runner_check_step(runner, start, first)
        self._users, self._closed, self._started, self._fault_seen = 0, False, False, False
        self._count, self._reader, self._writer, self._control = (
            threading.RLock() for _ in range(4)
        )
        with model._program() as program:
            if observer is not None:
                c.hrpinn_loop_read_observer(program, observer, config.observer)
            self._loop = c.hrpinn_loop_open(program, config, options, start, first, ports)
        self.states, self.inputs, self.outputs = model.states, model.inputs, model.outputs
        measured = config.observer.column[: config.observer.measurements]
        self.measurements = tuple(model.columns[column] for column in measured)
        self._needed, self._flags = model._needed, config.flags & c.ANY_PERIOD

    @contextmanager
    def _use(self) -> Iterator[int]:
        """The struct hrpinn_loop. After close(), the last to use it frees it."""
        with self._count:
            if self._closed:
                raise ValueError("the loop is closed")
            self._users += 1
        try:
            yield self._loop
        finally:
            with self._count:
                self._users -= 1
                if self._closed and not self._users:
                    loop, self._loop = self._loop, 0
                    c.hrpinn_loop_close(loop)

    def __enter__(self) -> Self:
        if not self._started:
            self.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        try:
            if kind is None and not self._closed and not self._fault_seen:
                self.stop()
        finally:
            self.close()

    def __del__(self) -> None:
        if self._loop:
            c.hrpinn_loop_close(self._loop)

    def __reduce__(self) -> str:
        raise TypeError("a loop cannot be copied")

    def __iter__(self) -> Iterator[Row]:
        return iter(self.read, None)

    def start(self, at: float | None = None) -> None:
        """The first period is due at `at`, by `time.monotonic()`, or a period from now."""
        with self._use() as loop, self._control:
            c.hrpinn_loop_start(loop, _nanoseconds("at", at))
            self._started = True

    def stop(self) -> None:
        """Ends the loop, and raises the fault if one ended it first. Rows stay readable."""
        with self._use() as loop, self._control:
            status = c.hrpinn_loop_stop(loop)
            self._started = True
            self._raise(status)

    def close(self) -> None:
        """Ends the loop and lets go of its ports."""
        if not self._closed:
            with self._use() as loop, self._control:
                self._closed = True
                c.hrpinn_loop_stop(loop)
                if rows := c.Shared.from_address(c.hrpinn_loop_status(loop)).stats.out_of_range:
                    _ffi.warn(
                        f"the network was outside its trained range in {rows} periods", RangeWarning
                    )

    def _raise(self, status: int) -> None:
        if status < 0:
            self._fault_seen = True
            raise _ffi.last_error(-status)

    def _sample(
        self, inputs: Values | None, measurements: Values | None
    ) -> tuple[Array, Array | None]:
        given = _arrays.vector("inputs", () if inputs is None else inputs, self.inputs)
        _arrays.finite("inputs", np.where(self._needed, given, 0), self.inputs)
        if measurements is None:
            return given, None
        measured = _arrays.vector("measurements", measurements, self.measurements)
        return given, _arrays.finite("measurements", measured, self.measurements)

    def write(self, inputs: Values | None = None, measurements: Values | None = None) -> int:
        """Publishes a sample for the next period, and returns its number, which rows echo."""
        sample = self._sample(inputs, measurements)
        with self._use() as loop, self._writer:
            return c.hrpinn_loop_write_double(loop, *sample)

    def write_for(
        self, period: int, inputs: Values | None = None, measurements: Values | None = None
    ) -> bool:
        """With `timed_samples`, publishes the sample of `period`. False if it is too far ahead."""
        sample = self._sample(inputs, measurements)
        with self._use() as loop, self._writer:
            status = c.hrpinn_loop_write_double_for(loop, period, *sample)
        if status == -errno.ETIME:
            raise TimeoutError(f"period {period} has passed")
        if status not in (0, -errno.EAGAIN):
            raise _ffi.last_error(-status)
        return not status

    def _row(self, loop: int, address: int, lost: int) -> Row:
        row = c.Row.from_address(address)
        first, second = len(self.states), len(self.states) + len(self.outputs)
        size = second + len(self.measurements)
        values = np.array((ctypes.c_double * size).from_address(c.hrpinn_loop_values(loop)))
        flags = (bool(row.flags & flag) for flag in (c.LATE, c.STALE, c.OUT_OF_RANGE, c.ALARM))
        parts = values[:first], values[first:second], values[second:]
        return Row(row.sequence, row.model_ns / 1e9, *parts, row.sample, lost, *flags)

    def read(self, timeout: float | None = None, *, newest: bool = False) -> Row | None:
        """Waits for the oldest unread row, or the newest. None once the loop has ended well.

        A fault is raised after the last row before it, and TimeoutError after `timeout` seconds.
        """
        if timeout is not None and not timeout >= 0:
            raise InputError(f"timeout: found {timeout}, expected 0 or more seconds")
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        read = c.hrpinn_loop_read_newest if newest else c.hrpinn_loop_read
        row, lost = ctypes.c_void_p(), ctypes.c_uint64()
        while True:
            with self._use() as loop, self._reader:
                status = read(loop, row, lost)
                if row.value and not status:
                    return self._row(loop, row.value, lost.value)
                if status == -errno.ENODATA:
                    return None
                if status != -errno.EAGAIN:
                    self._raise(status)
                if not self._started:
                    raise RuntimeError("the loop has not been started")
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError("the loop gave no row in time")
                c.hrpinn_loop_wait(loop, math.ceil(min(left * 1e3, WAIT_MS)))

    def set(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Sets tunable parameters between two periods, all or none."""
        names, numbers = _arrays.settings({**(values or {}), **more})
        with self._use() as loop, self._control:
            c.hrpinn_loop_set(loop, _ffi.texts(names), numbers, len(names))

    def swap(self, model: Model) -> None:
        """Goes on with another model of the same signals, from the next period."""
        with self._use() as loop, self._control, model._program() as program:
            c.hrpinn_loop_swap(loop, program, self._flags)

    def beat(self) -> None:
        """Tells a loop with a `heartbeat` that its owner is alive."""
        with self._use() as loop:
            c.hrpinn_loop_beat(loop)

    @property
    def status(self) -> dict[str, Any]:
        """Counts and worst times so far, and where periods run."""
        with self._use() as loop:
            shared = c.Shared.from_address(c.hrpinn_loop_status(loop))
            stats = shared.stats
            counts = {field[0]: getattr(stats, field[0]) for field in c.Stats._fields_[:-2]}
            return counts | {
                "rows": shared.rows_written,
                "ended": bool(shared.end),
                "max_wakeup_ns": stats.wakeup.max_ns,
                "max_step_ns": stats.step.max_ns,
                "context": c.CONTEXTS[shared.context],
                "reason": c.hrpinn_loop_reason(loop).decode(),
            }
