"""The network in PyTorch and onnxruntime, for the tests and the benchmark to compare with."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence


@dataclass
class Batch:
    """Examples padded to one length. A class of -100 is no class."""

    inputs: Tensor
    lengths: Tensor
    classes: Tensor
    step_classes: Tensor
    weights: Tensor

    def feed(self) -> dict[str, Any]:
        """The ONNX model's inputs."""
        return {"inputs": self.inputs.numpy(), "lengths": self.lengths.int().numpy()}


def make_batch(examples: list[dict[str, Any]], features: int) -> Batch:
    inputs = [torch.tensor(e["inputs"]).view(-1, features) for e in examples]
    classes = [-100 if e["class"] is None else e["class"] for e in examples]
    steps = [
        torch.tensor(e["step_classes"] or [label] * len(values))
        for e, label, values in zip(examples, classes, inputs, strict=True)
    ]
    return Batch(
        # Padding that is not zero shows any leak into the results.
        pad_sequence(inputs, batch_first=True, padding_value=9),
        torch.tensor([len(values) for values in inputs]),
        torch.tensor(classes),
        pad_sequence(steps, batch_first=True, padding_value=-100),
        torch.tensor([e["weight"] for e in examples]),
    )


class Network(nn.Module):
    """A model file as a PyTorch module."""

    def __init__(self, path: Path, dropout: float = 0) -> None:
        super().__init__()
        with safe_open(path, "pt") as file:
            self.header = json.loads(file.metadata()["whichcca"])
        shape = self.header["shape"]
        self.gru = nn.GRU(
            shape["inputs"],
            shape["hidden"],
            shape["layers"],
            batch_first=True,
            dropout=dropout,
            bidirectional=True,
        )
        self.attention = nn.Linear(2 * shape["hidden"], 1)
        self.head = nn.Linear(2 * shape["hidden"], shape["classes"])
        self.load_state_dict(load_file(path))
        self.mean = torch.tensor(self.header["scaling"]["mean"])
        self.std = torch.tensor(self.header["scaling"]["std"])

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the logits, the scores and the steps' logits."""
        inputs = (batch.inputs - self.mean) / self.std
        padding = torch.arange(inputs.shape[1]) >= batch.lengths[:, None]
        if padding.any():
            packed = pack_padded_sequence(
                inputs, batch.lengths, batch_first=True, enforce_sorted=False
            )
            states = pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0]
        else:
            states = self.gru(inputs)[0]
        scores = self.attention(states).squeeze(2).masked_fill(padding, -torch.inf)
        pooled = (scores.softmax(1)[:, None] @ states).squeeze(1)
        return self.head(pooled), scores, self.head(states)

    def loss(self, batch: Batch, options: dict[str, Any]) -> Tensor:
        entropy = nn.CrossEntropyLoss(reduction="none", label_smoothing=options["label_smoothing"])
        logits, _, step_logits = self(batch)
        losses: Tensor = entropy(logits, batch.classes)
        if options["step_loss"]:
            steps = entropy(step_logits.transpose(1, 2), batch.step_classes)
            losses = losses + options["step_loss"] * steps.sum(1) / batch.lengths
        return (losses * batch.weights).sum() / batch.weights.sum()


class Trainer:
    """AdamW, which without decay is Adam, in its fastest form."""

    def __init__(self, network: Network, options: dict[str, Any]) -> None:
        self.network, self.options = network, options
        self.adam = torch.optim.AdamW(
            network.parameters(),
            lr=options["learning_rate"],
            weight_decay=options["weight_decay"],
            fused=True,
        )

    def step(self, batch: Batch) -> None:
        self.adam.zero_grad()
        torch.autograd.backward(self.network.loss(batch, self.options))
        if self.options["clip_norm"]:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.options["clip_norm"])
        self.adam.step()


def open_onnx(folder: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


def read_case(folder: Path) -> tuple[Network, Batch, dict[str, Any]]:
    """Reads what `write_case` in `tests/common/mod.rs` wrote."""
    case = json.loads((folder / "case.json").read_text())
    network = Network(folder / "model.safetensors", case["options"]["dropout"])
    return network, make_batch(case["examples"], len(network.mean)), case["options"]
