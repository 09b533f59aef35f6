#!/usr/bin/env python3
"""Measures a census against a known mix of a lab dataset's transfers.

Prints each algorithm's true share, its share of the verdicts, and the census's estimate, in percent.
$WHICHCCA names the binary. Further arguments, such as --model FILE, go to `identify`.
"""

import argparse
import csv
import json
import os
import subprocess
from pathlib import Path


def parse_mix(text: str) -> dict[str, float]:
    weights = {name: float(weight) for name, weight in (it.split("=") for it in text.split(","))}
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def choose(labels: list[dict[str, str]], mix: dict[str, float]) -> dict[str, list[str]]:
    """Each algorithm's captures in the largest selection that has the mix."""
    files = {name: [row["file"] for row in labels if row["cca"] == name] for name in mix}
    scarcest = min(mix, key=lambda name: len(files[name]) / mix[name])
    if not files[scarcest]:
        raise SystemExit(f"the chosen suites and tap have no {scarcest}")
    total = len(files[scarcest]) / mix[scarcest]
    return {name: files[name][: round(total * share)] for name, share in mix.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("mix", type=parse_mix, help="such as veno=30,htcp=30,reno=30,cubic=10")
    parser.add_argument("--suites", help="names set off by commas; by default all")
    parser.add_argument("--tap", default="sender")
    args, flags = parser.parse_known_args()

    with (args.dataset / "labels.csv").open(newline="") as table:
        labels = [row for row in csv.DictReader(table) if row["tap"] == args.tap]
    if args.suites:
        labels = [row for row in labels if row["suite"] in args.suites.split(",")]
    chosen = choose(labels, args.mix)
    captures = [str(args.dataset / file) for files in chosen.values() for file in files]

    command = [os.environ.get("WHICHCCA", "whichcca"), "identify", "--by", "all"]
    output = subprocess.check_output([*command, "--format", "json", *flags, *captures])
    rows = {row["verdict"]: row for row in map(json.loads, output.splitlines())}

    fields = [f"estimated_flow_share{end}" for end in ["", "_low", "_high"]]
    print(f"{'':12}{'true':>7}{'verdicts':>10}{'estimate':>10}  95 % interval")
    errors = []
    for name in sorted((set(rows) | set(chosen)) - {"undetermined", "small", "not_tcp"}):
        truth = 100 * len(chosen.get(name, [])) / len(captures)
        counted = 100 * (rows.get(name, {}).get("flows") or 0) / len(captures)
        estimate, low, high = (100 * (rows.get(name, {}).get(it) or 0) for it in fields)
        print(f"{name:12}{truth:7.1f}{counted:10.1f}{estimate:10.1f}  {low:.1f}-{high:.1f}")
        errors.append(abs(estimate - truth))
    with_evidence = max(row["flows_with_evidence"] or 0 for row in rows.values())
    print(f"{len(captures)} transfers, {with_evidence} with evidence")
    print(f"largest error: {max(errors):.1f} points")


if __name__ == "__main__":
    main()
