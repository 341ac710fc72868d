# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Importing and quantising from Python. Tests that need PyTorch skip without it."""

import sys
import types

import checkpoints as ck
import numpy as np
import pytest
from test_import import POINTS, SPRING, assert_close, make, onnx_mlp, small_mlp


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def test_files_bytes_and_arrays(hrpinn, tmp_path):
    source, function = onnx_mlp(tmp_path / "net.onnx")
    assert_close(hrpinn.import_network(source).evaluate(POINTS), function(POINTS))
    tensors, function = make(small_mlp)
    data, rows = (
        ck.save(tmp_path / "in", tensors).read_bytes(),
        np.hstack([POINTS, function(POINTS)]),
    )
    options = {"check": rows, "plant": SPRING, "input_scale": [1, 2, 4], "output_scale": 3}
    model = hrpinn.import_network(data, activation="tanh", **options)
    assert model.states == ("x", "v")
    assert_close(model.evaluate(POINTS), 3 * function(POINTS / [1, 2, 4]))
    for bad, message in [
        ({"activation": "relu"}, "above the tolerance"),
        ({"activation": "tan"}, "expected none, relu"),
        ({"activation": "tanh", "check": rows[:, :3]}, "found 3 columns"),
        ({"activation": "tanh", "check": rows * np.nan}, "nan"),
    ]:
        with pytest.raises(hrpinn.Error, match=message):
            hrpinn.import_network(data, **options | bad)


def test_quantisation(hrpinn, root):
    model = hrpinn.load(root / "models/duffing_kan_very_small.safetensors")
    x = POINTS[:, :2] / 3
    errors = [
        abs(model.quantize(bits, points=x).evaluate(x) - model.evaluate(x)).max()
        for bits in (4, 12)
    ]
    assert 0 < errors[1] < errors[0] / 10
    study = model.quantization_study(8, scheme="tensor", starts=x[:3], steps=20)
    assert (study["starts"], study["steps"], len(study["results"])) == (3, 20, 5)


def test_a_module(hrpinn, torch):
    nn = torch.nn

    class Policy(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.tensor([1.0, -2, 0.5]))
            self.body = nn.Sequential(
                nn.Linear(3, 8), nn.LayerNorm(8, 0.1), nn.GELU(), nn.Dropout()
            )
            self.head = nn.Linear(11, 4)

        def forward(self, x):
            mean, _ = self.head(torch.cat([self.body(x - self.mean), x], 1)).chunk(2, 1)
            return 2 * torch.tanh(mean)

    torch.manual_seed(0)
    policy = Policy()
    model = hrpinn.import_network(policy, output_names=["left", "right"])
    assert policy.training
    assert model.outputs == ("left", "right")
    assert_close(
        model.evaluate(POINTS), policy.eval()(torch.tensor(POINTS).float()).detach().numpy()
    )


@pytest.mark.parametrize("scripted", [False, True])
def test_the_recipe_for_a_pickle_works(ctl, hrpinn, torch, tmp_path, monkeypatch, scripted):
    net = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    x, path = torch.tensor(POINTS).float(), tmp_path / "net.pt"
    adam = torch.optim.Adam(net.parameters())
    net(x).sum().backward()
    adam.step()
    if scripted:
        torch.jit.trace(net, x).save(str(path))
    else:
        torch.save(
            {"model": net.state_dict(), "optimizer": adam.state_dict()["state"], "epoch": 7}, path
        )

    def save_file(tensors, name):
        ck.save(tmp_path / name, {key: value.numpy() for key, value in tensors.items()})

    # Debian has no safetensors package.
    monkeypatch.setitem(
        sys.modules, "safetensors.torch", types.SimpleNamespace(save_file=save_file)
    )
    monkeypatch.setitem(sys.modules, "safetensors", types.ModuleType("safetensors"))
    advice = ctl("import", path, "-o", tmp_path / "model", status=1).stderr.splitlines()[1:]
    exec("\n".join(line.strip() for line in advice), {})
    model = hrpinn.import_network(tmp_path / "net.safetensors", activation="tanh")
    assert_close(model.evaluate(POINTS), net(x).detach().numpy())
