"""Times `whichcca.identify` beside the command line: BINARY CAPTURE..."""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import whichcca


def median_ms(work: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=9)) * 1e3


def main(binary: str, *captures: str) -> None:
    print("| input | `whichcca.identify`, ms | command line, ms |\n|---|--:|--:|")
    for capture in captures:
        command = [binary, capture, "--format", "json"]
        theirs = median_ms(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
        ours = median_ms(partial(whichcca.identify, capture))
        print(f"| `{Path(capture).name}` | {ours:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
