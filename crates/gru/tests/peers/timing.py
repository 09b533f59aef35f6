"""Prints, as JSON, the peers' milliseconds for each `train` or `infer` and folder given."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from network import Trainer, open_onnx, read_case

SECONDS = 0.4


def median_ms(work: Callable[[], object]) -> float:
    """After one untimed run, the median of at least three runs and `SECONDS`."""
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def measure(work: str, folder: Path, cores: int) -> dict[str, float]:
    network, batch, options = read_case(folder)
    torch.set_num_threads(cores)
    if work == "train":
        return {"PyTorch": median_ms(partial(Trainer(network, options).step, batch))}
    with torch.inference_mode():
        times = {"PyTorch": median_ms(partial(network.eval(), batch))}
    # A single sequence can be faster without the other threads.
    times["onnxruntime"] = min(
        median_ms(partial(open_onnx(folder, threads).run, None, batch.feed()))
        for threads in ({1, cores} if len(batch.lengths) == 1 else {cores})
    )
    return times


if __name__ == "__main__":
    cases = zip(sys.argv[2::2], sys.argv[3::2], strict=True)
    print(json.dumps([measure(work, Path(path), int(sys.argv[1])) for work, path in cases]))
