"""Prints, as JSON, what PyTorch and onnxruntime compute for the case in each folder given."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from network import Trainer, open_onnx, read_case


def unpadded(outputs: Any, lengths: list[int]) -> list[list[float]]:
    """Each sequence's logits, scores and step logits, joined."""
    return [
        logits.tolist() + scores[:length].tolist() + steps[:length].flatten().tolist()
        for logits, scores, steps, length in zip(*outputs, lengths, strict=True)
    ]


def compute(folder: Path) -> dict[str, Any]:
    network, batch, options = read_case(folder)
    session = open_onnx(folder, threads=1)
    lengths = batch.lengths.tolist()
    loss = network.loss(batch, options)
    torch.autograd.backward(loss)
    result = {
        "pytorch": unpadded(network(batch), lengths),
        "onnxruntime": unpadded(session.run(None, batch.feed()), lengths),
        "onnx_header": json.loads(session.get_modelmeta().custom_metadata_map["whichcca"]),
        "loss": loss.item(),
        "gradients": {
            name: weight.grad.flatten().tolist()
            for name, weight in network.named_parameters()
            if weight.grad is not None
        },
    }
    trainer = Trainer(network, options)
    for _ in range(10):
        trainer.step(batch)
    weights = network.state_dict().items()
    return result | {"trained": {name: w.flatten().tolist() for name, w in weights}}


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps([compute(Path(folder)) for folder in sys.argv[1:]]))
