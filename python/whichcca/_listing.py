"""From a folder, a glob or a URL to the captures that it names."""

from __future__ import annotations

import glob
import re
from typing import TYPE_CHECKING

from . import _native

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

#: The names that the command line takes for a capture's, whatever the file holds.
CAPTURE_NAME = re.compile(r"\.(pcap|pcapng|cap)\d*(\.(gz|zst|xz|bz2|lz4))*$", re.IGNORECASE)
#: How much of a remote file with another name is fetched, to see whether it is a capture.
START_BYTES = 4096
#: How many such files are fetched at once.
STARTS_AT_ONCE = 256


def is_local(fs: AbstractFileSystem) -> bool:
    from fsspec.implementations.local import LocalFileSystem

    return isinstance(fs, LocalFileSystem)


def list_captures(fs: AbstractFileSystem, pattern: str, output: str) -> tuple[list[str], list[str]]:
    """The captures outside the folder `output`, and warnings of what was passed over.

    A capture is named as in the `file` column: by an absolute path, or a URL.
    """
    fs.invalidate_cache()
    # What exists under this very name is no glob, whatever brackets the name has.
    is_folder = fs.isdir(pattern)
    notes: list[str] = []
    if is_folder and is_local(fs):
        paths, notes = _native.list_folder(pattern)
    else:
        is_glob = glob.has_magic(pattern) and not fs.exists(pattern)
        found = (fs.glob if is_glob else fs.find)(pattern, detail=True)
        # An object store may list a folder as an empty file whose name ends in a slash.
        paths = [it for it in found if found[it]["type"] != "directory" and not it.endswith("/")]
    paths = sorted(path for path in paths if not path.startswith(f"{output}/"))
    if is_local(fs):
        return paths, notes
    sizes = {path: found[path]["size"] for path in paths}
    if is_folder and (others := _hidden_or_no_captures(fs, pattern, sizes)):
        paths = [path for path in paths if path not in others]
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        notes = [f"passed over {min(others)}{more}: hidden, or not pcap or pcapng"]
    return [fs.unstrip_protocol(path) for path in paths], notes


def _hidden_or_no_captures(fs: AbstractFileSystem, folder: str, sizes: dict[str, int]) -> set[str]:
    """The files in `sizes` that the command line would pass over if `folder` were local."""
    others = {path for path in sizes if "/." in path.removeprefix(folder.rstrip("/"))}
    unclear = [path for path in sizes if path not in others and not CAPTURE_NAME.search(path)]
    for first in range(0, len(unclear), STARTS_AT_ONCE):
        group = unclear[first : first + STARTS_AT_ONCE]
        for path, start in zip(group, fs.cat_ranges(group, 0, START_BYTES), strict=True):
            # S3 refuses any range of an empty file. A file that fails for another cause stays,
            # and gets its error when it is read.
            is_fetched = isinstance(start, bytes)
            if not (_native.may_be_capture(start) if is_fetched else sizes[path] != 0):
                others.add(path)
    return others
