"""The hybrid network in torch, and the same graph in ONNX."""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn.functional import max_pool1d, mse_loss

from smc_stream.records import Floats

BATCH, LEARNING_RATE, DROPOUT = 32, 0.003, 0.2
ONNX_VERSIONS = '<ir_version: 8, opset_import: ["": 17]>'

# Layers this small gain nothing from threads, and with one the result is the same on any machine.
torch.set_num_threads(1)


class Layers(nn.Module):
    def __init__(self, bands: int, units: int, gru: bool, attention: bool):
        super().__init__()
        width = units if gru else 64
        self.conv1, self.conv2 = nn.Conv1d(1, 32, 3, padding=1), nn.Conv1d(32, 64, 3, padding=1)
        self.gru = nn.GRU(64, units, 2, batch_first=True, dropout=DROPOUT) if gru else None
        self.attention = (
            nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)) if attention else None
        )
        # Without a GRU to sum up the spectrum, a dense layer sees every position.
        self.dense = None if gru else nn.Linear(64 * -(-bands // 4), units)
        self.output = nn.Linear(units, 1)

    def forward(self, X: torch.Tensor) -> Any:
        h = X[:, None]
        for conv in (self.conv1, self.conv2):
            h = max_pool1d(conv(h).relu(), 2, ceil_mode=True)
        h = h.transpose(1, 2)
        if self.gru:
            h = self.gru(h)[0]
        if self.attention:
            h = h * self.attention(h).softmax(dim=1)
        if self.dense:
            return self.output(self.dense(h.flatten(1)).relu())[:, 0]
        return self.output(h.sum(dim=1) if self.attention else h[:, -1])[:, 0]

    def predict(self, X: Floats) -> Floats:
        """In float64, so that a row's answer does not depend on its batch."""
        with torch.no_grad():
            value: Floats = deepcopy(self).double().eval()(torch.tensor(np.ascontiguousarray(X))).numpy()
        return value

    def to_onnx(self) -> bytes:
        """Written out by hand: torch's exporters are slow, and their bytes change from run to run."""
        arrays = {name.replace(".", "_"): value.numpy() for name, value in self.state_dict().items()}
        arrays |= {"one": np.array([1]), "last": np.array(-1)}
        nodes: list[str] = []

        def then(operator: str, *inputs: str) -> str:
            """Apply an operator to the latest result."""
            latest = f"h{len(nodes) - 1}" if nodes else "X"
            nodes.append(f"h{len(nodes)} = {operator} ({', '.join([latest, *inputs])})")
            return f"h{len(nodes) - 1}"

        def linear(name: str) -> None:
            arrays[f"{name}_weight"] = arrays[f"{name}_weight"].T
            then("MatMul", f"{name}_weight")
            then("Add", f"{name}_bias")

        then("Unsqueeze", "one")
        for conv in ("conv1", "conv2"):
            then("Conv <pads = [1, 1]>", f"{conv}_weight", f"{conv}_bias")
            then("Relu")
            then("MaxPool <kernel_shape = [2], strides = [2], ceil_mode = 1>")
        if self.gru:
            then("Transpose <perm = [2, 0, 1]>")
            for k in range(2):
                # torch orders the gates reset, update, new; ONNX puts update first.
                parts = (
                    np.split(arrays.pop(f"gru_{n}_l{k}"), 3)
                    for n in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
                )
                w, r, *bias = (np.concatenate([update, reset, new])[None] for reset, update, new in parts)
                arrays |= {f"w{k}": w, f"r{k}": r, f"b{k}": np.hstack(bias)}
                then(f"GRU <hidden_size = {r.shape[2]}, linear_before_reset = 1>", f"w{k}", f"r{k}", f"b{k}")
                then("Squeeze", "one")
        sequence = then("Transpose <perm = [1, 0, 2]>" if self.gru else "Transpose <perm = [0, 2, 1]>")
        if self.attention:
            linear("attention_0")
            then("Tanh")
            linear("attention_2")
            then("Softmax <axis = 1>")
            then("Mul", sequence)
        if self.dense:
            then("Flatten")
            linear("dense")
            then("Relu")
        else:
            then(*(("ReduceSum <keepdims = 0>", "one") if self.attention else ("Gather <axis = 1>", "last")))
        linear("output")
        signature = f"hybrid (float[rows, bands] X) => (float[rows, 1] h{len(nodes) - 1})"
        model = onnx.parser.parse_model(f"{ONNX_VERSIONS} {signature} {{ {' '.join(nodes)} }}")
        model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in arrays.items())
        return bytes(model.SerializeToString())


class Training:
    """Adam on the squared error, an epoch at a time. `average` is the running mean of recent weights."""

    def __init__(self, X: Floats, y: Floats, units: int, gru: bool, attention: bool, seed: int | None):
        self._rng = np.random.default_rng(seed)
        self._X, self._y = (torch.from_numpy(np.array(array, np.float32, order="C")) for array in (X, y))
        with torch.random.fork_rng([]):
            torch.manual_seed(self._rng.integers(1 << 31))
            self._layers = Layers(X.shape[1], units, gru, attention)
        self._optimiser = torch.optim.Adam(self._layers.parameters(), LEARNING_RATE, fused=True)
        self._steps = 0
        self.average = deepcopy(self._layers).requires_grad_(False)

    def run_epoch(self) -> None:
        with torch.random.fork_rng([]):
            torch.manual_seed(self._rng.integers(1 << 31))
            for rows in torch.randperm(len(self._y)).split(BATCH):  # type: ignore[no-untyped-call]
                self._optimiser.zero_grad()
                mse_loss(self._layers(self._X[rows]), self._y[rows]).backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(self._layers.parameters(), 1)
                self._optimiser.step()
                self._steps += 1
                for mean, now in zip(self.average.parameters(), self._layers.parameters(), strict=True):
                    mean.lerp_(now.detach(), min(1, 10 / self._steps))
