# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A model as a CasADi function, through hrpinn_formula.h."""

import math
import operator
from ctypes import c_uint32
from typing import Annotated, Any, Literal

from . import _ffi
from ._ffi import U32, Int, New, Pointer, Structure, function, structure
from ._model import TARGETS
from .errors import InputError
from .model import Model

__all__ = ["to_casadi"]

KINDS = ("step", "outputs", "rates", "start", "network")
RESULTS = ("x_next", "y", "x_dot", "x_start", "y")


@structure("hrpinn_operation")
class Operation(Structure):
    name: bytes
    value: float
    operands: U32
    operand: Annotated[list[int], c_uint32 * 3]


@structure("hrpinn_formula")
class Formula(Structure):
    states: U32
    inputs: U32
    operations: U32
    results: U32
    operation: Pointer
    result: Pointer


@function("model")
def hrpinn_model_formula(model: Pointer, kind: Int) -> New: ...


@function("model")
def hrpinn_formula_free(formula: Pointer) -> None: ...


def _evaluate(casadi: Any, formula: Formula, leaves: dict[str, Any]) -> Any:
    """The other operations have the same names in CasADi."""
    renamed = {name: getattr(operator, name) for name in ("neg", "add", "sub", "mul", "pow")}
    renamed |= {"div": operator.truediv, "less": operator.lt, "select": casadi.if_else}
    renamed["isnan"] = lambda x: 1 - (x < math.inf)
    values: list[Any] = []
    for step in (Operation * formula.operations).from_address(formula.operation or 0):
        name = step.name.decode()
        if step.operands:
            apply = renamed.get(name) or getattr(casadi, name)
            values.append(apply(*(values[k] for k in step.operand[: step.operands])))
        else:
            values.append(
                leaves[name][int(step.value)] if name in leaves else casadi.SX(step.value)
            )
    results = (c_uint32 * formula.results).from_address(formula.result)
    return casadi.vertcat(casadi.SX(0, 1), *(values[k] for k in results))


def to_casadi(
    model: Model,
    kind: Literal["step", "outputs", "rates", "start", "network"] | None = None,
    *,
    tunable: bool = False,
) -> Any:
    """A `casadi.Function` of the state `x` and the inputs `u`, in SX, networks included.

    It gives the next state, or the `kind` asked for; a network's outputs come from its inputs
    alone. With `tunable`, a third argument `p` holds the tunable parameters, in their order.
    If the model has delays, `x` goes on with their past values, which the kind "start" fills.
    """
    import casadi

    index = _ffi.choice("kind", kind or ("step" if model.dt else "network"), KINDS)
    if model._options.compile.target == TARGETS.index("normalized"):
        raise InputError("a formula is in physical units; expected network() without normalized")
    parameters = list(model._parameters().values())
    symbols = {p.name: casadi.SX.sym(p.name) for p in parameters if p.tunable and tunable}
    with model._model() as pointer:
        address = hrpinn_model_formula(pointer, index)
    try:
        formula = Formula.from_address(address)
        x, u = casadi.SX.sym("x", formula.states), casadi.SX.sym("u", formula.inputs)
        values = [symbols.get(p.name, casadi.SX(p.value)) for p in parameters]
        result = _evaluate(casadi, formula, {"state": x, "input": u, "parameter": values})
    finally:
        hrpinn_formula_free(address)
    arguments = {"x": x, "u": u} if KINDS[index] != "network" else {"u": u}
    if tunable:
        arguments["p"] = casadi.vertcat(casadi.SX(0, 1), *symbols.values())
    names = list(arguments), [RESULTS[index]]
    return casadi.Function(KINDS[index], list(arguments.values()), [result], *names)
