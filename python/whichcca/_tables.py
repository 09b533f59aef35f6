"""Captures to Arrow tables, with the columns and values of the command line's JSON."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from . import _native
from ._options import FeaturesOptions, FlowsOptions, IdentifyOptions, choice, translate

if TYPE_CHECKING:
    from typing_extensions import Unpack

Capture = str | os.PathLike[str] | bytes | bytearray | memoryview
Captures = Capture | Iterable[Capture]


class CaptureError(ValueError):
    """A capture is damaged, or is not one. The message has its name and the place."""


class CaptureWarning(UserWarning):
    """The rows say less than the traffic did: a file was cut, or packets were skipped."""


def identify(captures: Captures, **options: Unpack[IdentifyOptions]) -> pa.Table:
    """Name the congestion control of each bulk sender, or with `by` of each host, name or network.

    `captures` is a file, a folder, the bytes of a capture, or several of these.
    """
    return _table("identify", captures, options)


def flows(captures: Captures, **options: Unpack[FlowsOptions]) -> pa.Table:
    """Measure every TCP and QUIC connection in `captures`."""
    return _table("flows", captures, options)


def features(captures: Captures, **options: Unpack[FeaturesOptions]) -> pa.Table:
    """A model's input: the paper's columns, or with `set="rounds"` the built-in model's."""
    return _table("features", captures, options)


def _table(kind: str, captures: Captures, options: Mapping[str, Any]) -> pa.Table:
    if isinstance(captures, str | os.PathLike | bytes | bytearray | memoryview):
        captures = [captures]
    inputs: list[str | tuple[str, bytes]] = [
        (f"<bytes {place}>", bytes(capture))
        if isinstance(capture, bytes | bytearray | memoryview)
        else os.fspath(capture)
        for place, capture in enumerate(captures)
    ]
    strict = choice(options, "errors", "raise", "warn") == "raise"
    results = _native.run(inputs, translate(kind, options), strict)
    if strict and results.errors:
        file, message, errno = results.errors[0]
        raise CaptureError(message) if errno is None else OSError(errno, os.strerror(errno), file)
    for message in [error[1] for error in results.errors] + results.warnings:
        warnings.warn(message, CaptureWarning, stacklevel=3)
    return to_table(results)


def to_table(results: _native.Results) -> pa.Table:
    """The rows, without a copy."""
    return pa.RecordBatchReader.from_stream(results).read_all()
