# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The Python package's models."""

import copy
import ctypes
import importlib
import os
import pkgutil
import re
import runpy
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm
from trajectories import Duffing, rows_of

SPRING = """version 1
step 0.01
substeps 8
state x, v
input force, bias
parameter k = 4 in [0, 100] tunable
parameter c = 0.5
x' = v
v' = force + bias - k * x - c * v
output energy = (k * x^2 + v^2) / 2
"""
GROWTH = "version 1\nstep 1\nintegrator euler\nstate x\ninput u\nx' = u * x\n"
BACKENDS = ["user", "reference"]


@pytest.fixture
def spring(hrpinn):
    return hrpinn.parse(SPRING)


def exact_rows(state, inputs, k=4, c=0.5):
    """SPRING by the matrix exponential, with a row out for each row in."""
    step = expm(0.01 * np.array([[0, 1, 0], [-k, -c, 1], [0, 0, 0]]))
    rows = []
    for u in inputs:
        rows.append([*state, (k * state[0] ** 2 + state[1] ** 2) / 2])
        state = (step @ [*state, sum(u)])[:2]
    return np.array(rows)


def near(expected):
    return pytest.approx(expected, abs=1e-7)


def test_declarations_match_the_headers(hrpinn, root):
    for module in pkgutil.iter_modules(hrpinn.__path__):
        importlib.import_module(f"hrpinn.{module.name}")
    headers = sorted(root.glob("userspace/lib/*/hrpinn*.h"))
    lines = [f'#include "{header.name}"' for header in headers]
    for name, structure in hrpinn._ffi.STRUCTURES.items():
        lines += [f"_Static_assert(sizeof(struct {name}) == {ctypes.sizeof(structure)});"]
        for field, ctype in structure._fields_:
            member, place = f"((struct {name} *)0)->{field}", getattr(structure, field)
            real = int(ctype in (ctypes.c_double, ctypes.c_float))
            lines += [
                f"_Static_assert(offsetof(struct {name}, {field}) == {place.offset});",
                f"_Static_assert(sizeof({member}) == {place.size});",
                f"_Static_assert(_Generic({member}, double: 1, float: 1, default: 0) == {real});",
            ]
    values = {ctypes.c_double: "1e-300", ctypes.c_float: "0.5f", ctypes.c_bool: "true"}
    lines += ["void calls(void) {"]
    for name, (result, parameters) in hrpinn._ffi.FUNCTIONS.items():
        arguments = (values.get(p, "1" if p._type_ in list("iIlL") else "NULL") for p in parameters)
        call = f"{name}({', '.join(arguments)})"
        lines += [
            f"_Static_assert(sizeof({call}) == {ctypes.sizeof(result)});" if result else f"{call};"
        ]
    folders = [f"-I{folder}" for folder in {root, *(header.parent for header in headers)}]
    command = ["cc", "-fsyntax-only", "-Werror", "-Wconversion", *folders, "-xc", "-"]
    result = subprocess.run(command, input="\n".join([*lines, "}"]), text=True, capture_output=True)
    assert result.stderr == ""


def test_a_model_describes_itself(spring):
    assert (spring.states, spring.inputs) == (("x", "v"), ("force", "bias"))
    assert (spring.columns, spring.dt) == (("x", "v", "energy"), 0.01)
    assert spring.parameters == {"k": 4, "c": 0.5}
    assert (spring.variables["k"].high, spring.variables["k"].tunable) == (100, True)
    assert spring.description == SPRING


@pytest.mark.parametrize("backend", BACKENDS)
def test_rollout_step_and_batch_follow_the_exact_solution(hrpinn, backend):
    model = hrpinn.parse(SPRING, backend)
    inputs = np.random.default_rng(1).normal(size=(3, 101, 2))
    expected = np.array([exact_rows([1, -1], u) for u in inputs])
    assert model.rollout([1, -1], inputs[0]) == near(expected[0])
    assert model.rollout([1, -1], inputs=inputs[0, :100], steps=100) == near(expected[0])
    assert model.rollout([1, -1], inputs[0], every=7) == near(expected[0, ::7])
    assert model.rollout([1, -1], [2, 1], 9) == near(exact_rows([1, -1], [[2, 1]] * 10))
    assert model.step([1, -1], inputs[0, 0]) == near(expected[0, 1, :2])
    batch = model.batch([1, -1], inputs)
    assert batch.rows == near(expected)
    assert batch.finals == near(expected[:, -1, :2])


def test_every_spelling_gives_the_same_rows(spring):
    inputs = np.arange(20.0).reshape(10, 2)
    frame = pd.DataFrame({"bias": inputs[:, 1], "note": "text", "force": inputs[:, 0]})
    spellings = [
        inputs.tolist(),
        inputs.astype(np.float32),
        inputs.astype(">f8"),
        inputs.astype(int),
        np.asfortranarray(inputs),
        np.repeat(inputs, 2, axis=0)[::2],
        frame,
        pd.DataFrame(inputs),
        {"bias": inputs[:, 1], "force": inputs[:, 0]},
    ]
    states = [(0, 1), {"v": 1}, pd.Series({"v": 1, "x": 0}), np.array([[0], [1]], np.float32)]
    expected = spring.rollout(np.array([0.0, 1.0]), inputs)
    for given in spellings:
        assert (spring.rollout([0.0, 1.0], given) == expected).all()
    for state in states:
        assert (spring.rollout(state, inputs) == expected).all()
        assert (spring.step(state, frame.iloc[0]) == expected[1, :2]).all()


@pytest.mark.parametrize("step", [0.01, 0.1])
def test_a_frames_time_must_follow_the_step(hrpinn, spring, step):
    inputs, times = np.arange(40.0).reshape(20, 2) % 7, step * np.arange(20)
    frame = pd.DataFrame(inputs, columns=["Force (N)", "Bias [N]"])
    dates = pd.Timestamp("2024-05-01", tz="UTC") + pd.to_timedelta(times, "s")
    for timed in [
        frame.assign(seconds=times),
        frame.assign(**{"Time [ms]": 1000 * times}).set_index("Time [ms]"),
        frame.assign(logged=dates),
        frame.set_index(dates),
        frame.set_index(times),
    ]:
        if step == spring.dt:
            assert spring.rollout([1, 0], timed) == near(exact_rows([1, 0], inputs))
        else:
            with pytest.raises(hrpinn.InputError, match="0.01"):
                spring.rollout([1, 0], timed)


def test_arguments_are_left_as_they_were(spring):
    state = np.array([1.0, 0.0])
    spring.step(state, [0, 0]), spring.rollout(state, [0, 0], 5), spring.batch(state, [[0, 0]], 5)
    assert state.tolist() == [1, 0]


def test_python_gives_the_commands_bits(hrpinn, ctl, tmp_path):
    path = Duffing(tmp_path / "duffing.khrp").path
    text = ctl("run", path, "--backend", "user", "--state", "1,0.5", "--steps", 300).stdout
    rows = hrpinn.load(path).rollout([1, 0.5], steps=300)
    assert rows.tolist() == [row[1:] for row in rows_of(text)]


def test_evaluate_gives_the_network(hrpinn, tmp_path):
    duffing, points = Duffing(tmp_path / "duffing.khrp"), [(1, 0.5), (-2, 3)]
    values = hrpinn.load(duffing.path).evaluate(points)
    assert values[:, 0] == pytest.approx([duffing.residual(*p) for p in points], abs=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_parameters_are_set_all_or_none(hrpinn, backend):
    model = hrpinn.parse(SPRING, backend)
    before = copy.copy(model)
    model.set(k=9)
    assert model.rollout([1, 0], [0, 0], 50) == near(exact_rows([1, 0], [[0]] * 51, k=9))
    model.set({"c": 2})
    with pytest.raises(ValueError, match="101"):
        model.set(c=3, k=101)
    assert model.parameters == {"k": 9, "c": 2}
    model.set(k=16)
    for same in model, model.copy("user"), hrpinn.parse(model.description):
        assert same.rollout([1, 0], [0, 0], 50) == near(exact_rows([1, 0], [[0]] * 51, 16, 2))
    assert before.parameters == {"k": 4, "c": 0.5}


@pytest.mark.parametrize("name", ["m.safetensors", "m.program", "m.plant"])
def test_what_is_written_loads_again(hrpinn, spring, tmp_path, name):
    spring.set(k=7)
    spring.export(tmp_path / name)
    again = hrpinn.load(tmp_path / name)
    assert (again.rollout([1, 0], [1, 0], 20) == spring.rollout([1, 0], [1, 0], 20)).all()
    again.set(k=2)
    assert again.parameters["k"] == 2
    assert again.rollout([1, 0], [0, 0], 20) == near(exact_rows([1, 0], [[0]] * 21, k=2))


def test_native_code_gives_the_same_bits(hrpinn, spring, tmp_path, monkeypatch):
    monkeypatch.setenv("HRPINN_NATIVE_CACHE", str(tmp_path / "cache"))
    spring.export(tmp_path / "spring.so")
    with pytest.raises(hrpinn.InputError, match="machine code"):
        hrpinn.load(tmp_path / "spring.so")
    spring.set(k=7)
    for fast in hrpinn.parse(SPRING, native=True), hrpinn.load(tmp_path / "spring.so", native=True):
        fast.set(k=7)
        assert fast.copy().info["native"]
        assert (fast.copy().rollout([1, 0], [1, 0], 50) == spring.rollout([1, 0], [1, 0], 50)).all()


def test_saving_spares_a_recording(hrpinn, spring, tmp_path):
    (tmp_path / "data.csv").write_text("t,x\n0,1\n")
    with pytest.raises(hrpinn.Error, match="data.csv"):
        spring.save(tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "t,x\n0,1\n"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_blow_up_keeps_its_rows_and_spares_other_trajectories(hrpinn, backend):
    model = hrpinn.parse(GROWTH, backend)
    with pytest.raises(hrpinn.BlowUpError, match="at step 128 ") as caught:
        model.rollout(1, 1, 200)
    assert caught.value.rows[:, 0].tolist() == [2.0**k for k in range(128)]
    batch = model.batch(1, [[1], [0]], 200)
    assert batch.failed.tolist() == [True, False]
    assert np.isnan(batch.rows[0, 128:]).all()
    assert batch.finals[:, 0].tolist() == [2.0**127, 1]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.step([1], [0, 0]), "x, v"),
        (lambda m: m.step([1.0, 0.0], np.zeros(3)), "force, bias"),
        (lambda m: m.step([np.nan, 0.0], [0.0, 0.0]), "finite"),
        (lambda m: m.step([0.0, 0.0], [np.inf, 0.0]), "finite"),
        (lambda m: m.step("ab", [0, 0]), "real numbers"),
        (lambda m: m.step([1j, 0], [0, 0]), "real numbers"),
        (lambda m: m.step({"y": 1}, [0, 0]), "unknown name"),
        (lambda m: m.rollout([np.nan, 0.0], [0, 0], 3), "is nan"),
        (lambda m: m.rollout([0, 0], [[0, 0], [np.nan, 0], [0, 0]]), "finite"),
        (lambda m: m.rollout([0, 0], np.ma.masked_equal([[0, 0], [1, 0], [0, 0]], 1)), "finite"),
        (lambda m: m.rollout([0, 0], np.zeros((2, 5))), "shape"),
        (lambda m: m.rollout([0, 0], np.zeros((0, 2)), 1), "shape"),
        (lambda m: m.rollout([0, 0], [[0, 0], [0]], 1), "real numbers"),
        (lambda m: m.rollout([0, 0], pd.DataFrame({"force": [1], "b": [2]}), 1), "bias"),
        (lambda m: m.rollout([0, 0], np.zeros((3, 2)), 5), "too few"),
        (lambda m: m.step(np.ma.masked_equal([1.0, 0.0], 1), [0, 0]), "finite"),
        (lambda m: m.rollout([0, 0], np.ma.masked_equal(np.eye(2), 1), 1), "finite"),
        (
            lambda m: m.step(pd.Series({"v": 1.0, "y": 2.0}), pd.Series({"a": 1.0, "b": 2.0})),
            "force",
        ),
        (lambda m: m.rollout([0, 0], [0, 0]), "expected steps"),
        (lambda m: m.rollout([0, 0], [0, 0], -1), "steps"),
        (lambda m: m.rollout([0, 0], [0, 0], 1 << 70), "steps"),
        (lambda m: m.rollout([0, 0], [0, 0], 1, every=0), "every"),
        (lambda m: m.batch([0, 0], np.zeros((2, 3, 4))), "shape"),
        (lambda m: m.batch([0, 0], np.full((2, 3, 2), np.nan)), "force is nan"),
        (lambda m: m.set(k=np.nan), "k"),
        (lambda m: m.set(kk=1), "kk"),
        (lambda m: m.copy("gpu"), "backend"),
        (lambda m: m.copy(substeps=(1 << 32) + 1), "substeps"),
        (lambda m: m.export("a\0b.plant"), "NUL"),
        (lambda m: m.export("model.doc"), ".safetensors"),
        (lambda m: m.evaluate([1]), "physics alone"),
    ],
)
def test_bad_arguments_raise(hrpinn, backend, call, message):
    model = hrpinn.parse(SPRING, backend)
    with pytest.raises(hrpinn.InputError, match=message):
        call(model)
    assert model.step([1, 0], [0, 0]) == near(exact_rows([1, 0], [[0]] * 2)[1, :2])


def test_errors_have_the_librarys_message(hrpinn):
    with pytest.raises(ValueError, match=":4:7: unknown name 'y'"):
        hrpinn.parse("version 1\nstep 1\nstate x\nx' = -y\n")
    with pytest.raises(FileNotFoundError, match="nothing.plant"):
        hrpinn.load("./nothing.plant")
    for call in hrpinn.load, hrpinn.parse, hrpinn.unload, hrpinn.Model:
        with pytest.raises(TypeError):
            call(None)


def test_a_closed_model_raises(spring, tmp_path):
    with spring:
        spring.step([0, 0], [0, 0])
    spring.close()
    for call in [
        lambda: spring.step([0.0, 0.0], [0.0, 0.0]),
        lambda: spring.rollout([0, 0], [0, 0], 1),
        lambda: spring.batch([0, 0], [[0, 0]], 1),
        lambda: spring.set(k=1),
        lambda: spring.save(tmp_path / "m"),
        spring.verify,
        spring.copy,
    ]:
        with pytest.raises(ValueError, match="closed"):
            call()


def test_a_model_cannot_be_closed_under_a_call(spring):
    with pytest.raises(RuntimeError, match="busy"):
        spring.verify(progress=lambda *_: spring.close())
    assert spring.verify()


def test_threads_may_share_a_model(spring):
    def last_row(x):
        return spring.rollout([x, 0], [0, 0], 3000)[-1].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(last_row, range(40))) == list(map(last_row, range(40)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "call",
    [
        lambda m: m.rollout([1, 0], [1, 0], 10**13, every=10**13),
        lambda m: m.batch([1, 0], [[1, 0]] * 10**5, 10**7, every=10**7),
        lambda m: m.verify([1, 0], [1, 0], 10**13),
    ],
)
def test_ctrl_c_stops_a_long_call(hrpinn, backend, call):
    """The signal comes from a Python thread, which needs the GIL."""
    model = hrpinn.parse(SPRING, backend)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        call(model)
    assert model.rollout([1, 0], [0, 0], 5) == near(exact_rows([1, 0], [[0]] * 6))


def test_notes_are_warnings_at_the_callers_line(hrpinn, root):
    model = hrpinn.load(root / "models/duffing_mlp_tiny.safetensors")
    with pytest.warns(hrpinn.RangeWarning) as caught:
        model.rollout([50, 0], steps=1)
    assert caught[0].filename == __file__
    with pytest.warns(hrpinn.Note, match="residual is taken as zero"):
        hrpinn.load(root / "models/duffing.plant").rollout([1, 0], steps=1)


def test_the_example_goes_from_arrays_to_a_rollout(hrpinn, root, monkeypatch):
    monkeypatch.setenv("PATH", "")
    names = runpy.run_path(str(root / "userspace/examples/identify.py"))
    slope = 2 + 0.1 * 10
    assert names["trained"].parameters["gain"] == pytest.approx(10, rel=0.02)
    assert np.log(names["linear"].A[0, 0]) / 0.01 == pytest.approx(-slope, rel=0.1)
    assert names["linear"].B[0, 0] == pytest.approx(10 * -np.expm1(-slope / 100) / slope, rel=0.02)
    assert names["rows"][-1, 0] == pytest.approx(10, rel=0.02)


def test_the_manuals_examples_run(hrpinn, root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (root / "Documentation/python.rst").read_text()
    blocks = re.findall(r"code-block:: python\n\n((?: {3}.*\n|\n)+)", page)
    runnable = [block for block in blocks if "casadi" not in block]
    assert runnable
    exec("if True:\n" + "".join(runnable), {})
