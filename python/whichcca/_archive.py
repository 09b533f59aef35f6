"""Spreads an archive of captures over a Dask cluster."""

from __future__ import annotations

import hashlib
import os
import uuid
import warnings
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from . import _native
from ._dataset import Dataset, Receipt
from ._listing import is_local, list_captures
from ._options import KINDS, translate
from ._tables import CaptureWarning, to_table

if TYPE_CHECKING:
    from distributed import Client
    from fsspec import AbstractFileSystem

#: Batches submitted at once, for each thread of the cluster.
BATCHES_PER_THREAD = 4
#: The most captures in a batch by default: a million make some thousands of parts.
MAX_BATCH = 256


@dataclass(frozen=True)
class ArchiveSummary:
    """Counts of the captures that the pattern matched."""

    #: Read in this run, or tried.
    read: int
    #: Done by an earlier run.
    skipped: int
    #: In the errors table, from any run.
    failed: int
    #: In the warnings table, from any run.
    warned: int = field(default=0, compare=False)


def archive(
    captures: str | os.PathLike[str],
    output: str | os.PathLike[str],
    client: Client,
    *,
    table: Literal["identify", "flows", "features"] = "identify",
    batch_size: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    output_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> ArchiveSummary:
    """Write the rows of every capture that a glob, folder or fsspec URL names to a Parquet dataset.

    `output` gets the dataset `rows/` and the tables `errors.parquet` and `warnings.parquet`, and
    every worker must reach it. A rerun skips what is done. `options` are those of the function
    that `table` names.
    `storage_options` go to the captures' file system, and `output_options` to the output's.
    """
    from fsspec.core import url_to_fs

    native = _native_options(table, options)
    if batch_size is not None and batch_size < 1:
        raise ValueError("batch_size must be at least 1")
    source, pattern = url_to_fs(os.fspath(captures), **(storage_options or {}))
    dataset = Dataset(*url_to_fs(os.fspath(output), **(output_options or {})))
    files, passed_over = list_captures(source, pattern, dataset.root)
    if not files:
        raise FileNotFoundError(f"no file matches {os.fspath(captures)}, or none is a capture")
    for line in passed_over:
        warnings.warn(line, CaptureWarning, 2)
    key = native["key"]
    dataset.open(_settings(native), {"host": _tokens(key, native["host"])})
    tokens = dict(zip(files, _tokens(key, files), strict=True))
    # The receipts of release 0.1.0 have the names themselves.
    done = {receipt.file for receipt in dataset.receipts() if not receipt.retry}
    waiting = [file for file in files if file not in done and tokens[file] not in done]
    _spread(client, _Job(source, dataset, native), waiting, batch_size)
    dataset.sweep()
    errors, notes = _messages(
        _masked(it, tokens.get(it.file, it.file)) for it in dataset.receipts()
    )
    dataset.write_messages("error", errors.items())
    dataset.write_messages("warning", notes)
    matched = set(tokens.values())
    warned = len(matched & {file for file, _ in notes})
    if warned:
        message = f"the rows of {warned} of {len(files)} captures say less than the traffic did"
        warnings.warn(f"{message}; see {dataset.root}/warnings.parquet", CaptureWarning, 2)
    failed = len(matched & errors.keys())
    return ArchiveSummary(len(waiting), len(files) - len(waiting), failed, warned)


def _tokens(key: bytes | None, names: list[str]) -> list[str]:
    """What the output folder calls each name."""
    return names if key is None else _native.tokens(key, names)


def _masked(receipt: Receipt, token: str) -> Receipt:
    """The receipt with `token` wherever it has its capture's name."""
    error = receipt.error and receipt.error.replace(receipt.file, token)
    notes = [note.replace(receipt.file, token) for note in receipt.warnings]
    return Receipt(token, error, receipt.retry, notes)


def _native_options(table: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if table not in KINDS:
        raise ValueError(f"table is {table!r}; choose from {', '.join(KINDS)}")
    if whole := options.keys() & {"by", "merge", "sort", "jobs", "errors"}:
        raise TypeError(f"archive() reads each capture by itself, and takes no {min(whole)!r}")
    native = translate(table, {**options, "jobs": 1})
    if native["anonymize"] and native["key"] is None:
        raise ValueError("anonymize needs a key here, so that all the parts agree")
    # A wrong option fails here, once, and not on every worker.
    _native.run([], native, True)
    return native


def _settings(native: Mapping[str, Any]) -> dict[str, Any]:
    """What the rows depend on. The key itself is never stored."""
    key, files = native["key"], {name: native[name] for name in ("model", "asn", "keylog")}
    return {
        **native,
        "version": _native.__version__,
        "key": key and hashlib.sha256(b"whichcca archive" + key).hexdigest()[:8],
        **{name: path and _digest(path) for name, path in files.items()},
    }


def _digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _messages(receipts: Iterable[Receipt]) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The errors and the warnings. A failure to open a capture ends once it has been read."""
    unopened: dict[str, str | None] = {}
    read: dict[str, str | None] = {}
    notes: list[tuple[str, str]] = []
    for receipt in receipts:
        (unopened if receipt.retry else read)[receipt.file] = receipt.error
        notes.extend((receipt.file, note) for note in receipt.warnings)
    return {file: error for file, error in (unopened | read).items() if error}, notes


@dataclass(frozen=True)
class _Job:
    source: AbstractFileSystem
    dataset: Dataset
    native: Mapping[str, Any]

    def read(self, part: str, files: list[str]) -> None:
        """Runs on a worker, and perhaps again on another if that one dies."""
        if self.dataset.is_committed(part):
            return
        receipts = {file: Receipt(file) for file in files}
        runs = [_native.run(files if is_local(self.source) else [], self.native, False)]
        for file in [] if is_local(self.source) else files:
            try:
                content = self.source.cat_file(file)
            except Exception as error:  # noqa: BLE001 - each file system has its own kinds
                # Its text may spell the name in any way.
                cause = repr(error) if self.native["key"] is None else type(error).__name__
                receipts[file] = Receipt(file, f"{file}: {cause}", retry=True)
            else:
                runs.append(_native.run([(file, content)], self.native, False))
        for file, message, errno in (error for run in runs for error in run.errors):
            receipts[file] = Receipt(file, message, retry=errno is not None)
        for file, note in (warning for run in runs for warning in run.capture_warnings):
            receipts[file] = replace(receipts[file], warnings=[*receipts[file].warnings, note])
        self._commit(part, pa.concat_tables([to_table(run) for run in runs]), receipts)

    def _commit(self, part: str, rows: pa.Table, receipts: dict[str, Receipt]) -> None:
        tokens = _tokens(self.native["key"], list(receipts))
        self.dataset.commit(part, rows, list(map(_masked, receipts.values(), tokens)))

    def give_up(self, part: str, file: str) -> None:
        receipt = Receipt(file, f"{file}: every worker that read it died", retry=True)
        self._commit(part, to_table(_native.run([], self.native, False)), {file: receipt})


def _spread(client: Client, job: _Job, files: list[str], batch_size: int | None) -> None:
    from distributed import KilledWorker, as_completed

    def window() -> int:
        return BATCHES_PER_THREAD * max(1, sum(client.nthreads().values()))

    size = batch_size or max(1, min(MAX_BATCH, len(files) // window()))
    batches = deque(files[start : start + size] for start in range(0, len(files), size))
    running: dict[Any, tuple[str, list[str]]] = {}
    finished = as_completed(loop=client.loop)
    try:
        while batches or running:
            for _ in range(min(len(batches), window() - len(running))):
                part, batch = f"part-{uuid.uuid4().hex}", batches.popleft()
                task = partial(job.read, part, batch)
                future = client.submit(task, key=f"whichcca-{part}", retries=2)
                running[future] = part, batch
                finished.add(future)
            future = next(finished)
            part, batch = running.pop(future)
            try:
                future.result()
            except KilledWorker:
                if job.dataset.is_committed(part):
                    continue
                # One capture may be too much for a worker. Alone, it takes no others with it.
                if len(batch) > 1:
                    batches.extend([batch[: len(batch) // 2], batch[len(batch) // 2 :]])
                else:
                    job.give_up(part, batch[0])
    finally:
        client.cancel(list(running))
