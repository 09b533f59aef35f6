import json
import os
import subprocess
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

Rows = list[dict[str, Any]]


@pytest.fixture(scope="session")
def example() -> Path:
    return Path(__file__).resolve().parents[2] / "examples" / "download.pcap.gz"


@pytest.fixture(scope="session")
def command_line() -> Callable[..., Rows]:
    """The JSON rows of the binary in $WHICHCCA_BIN, with times parsed."""

    def run(*arguments: object, status: int = 0) -> Rows:
        command = [os.environ.get("WHICHCCA_BIN", "whichcca"), *map(str, arguments)]
        done = subprocess.run([*command, "--format", "json"], capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        rows = [json.loads(line) for line in done.stdout.splitlines()]
        for row in rows:
            if row.get("start"):
                row["start"] = datetime.fromisoformat(row["start"].replace("Z", "+00:00"))
        return rows

    return run


def plain(table: pa.Table) -> Rows:
    """The rows as JSON has them, where a map is an object."""
    rows = table.to_pylist()
    maps = [field.name for field in table.schema if pa.types.is_map(field.type)]
    for row in rows:
        row.update({name: dict(row[name]) for name in maps if row[name] is not None})
    return rows
