"""The folder that `archive` writes, and what makes it safe to stop at any moment.

Each batch of captures gives a part under `rows/`, and then a receipt of the same name under
`_done/` that lists the captures. The receipt is the commit: a part without one is removed.
"""

from __future__ import annotations

import json
import posixpath
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Receipt:
    """What became of one capture."""

    file: str
    error: str | None = None
    #: It could not be opened, so it has no rows, and the next run tries it again.
    retry: bool = False
    #: How its rows say less than its traffic did.
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Dataset:
    """An output folder on any fsspec file system."""

    fs: AbstractFileSystem
    root: str

    def open(self, settings: Mapping[str, Any], masked: Mapping[str, Any]) -> None:
        """Start the folder, or check that it was started with the same settings.

        `masked` is stored in place of the settings that are secret.
        """
        wanted = {"format": FORMAT_VERSION, **settings, **masked}
        path = f"{self.root}/_settings.json"
        if self.fs.exists(path):
            found = json.loads(self.fs.cat_file(path))
            # Release 0.1.0 masked nothing. Any later release may add to what it began.
            same = {name for name in masked if found.get(name) == settings[name]} | {"version"}
            if changed := [it for it in wanted if it not in same and found.get(it) != wanted[it]]:
                raise ValueError(f"{self.root} was begun with another {', '.join(changed)}")
        elif any(not name.startswith(".") for name in self._names(".")):
            raise ValueError(f"{self.root} is not empty, and archive() did not write it")
        else:
            with self._replacing("_settings.json") as file:
                file.write(json.dumps(wanted, indent=2).encode())
        self.sweep()

    def commit(self, part: str, rows: pa.Table, receipts: list[Receipt]) -> None:
        """Add a batch. Doing so twice under one name leaves one copy."""
        import pyarrow.parquet as pq

        with self._replacing(f"rows/{part}.parquet") as file:
            pq.write_table(rows, file)
        with self._replacing(f"_done/{part}.json") as file:
            file.write(json.dumps([vars(receipt) for receipt in receipts]).encode())

    def is_committed(self, part: str) -> bool:
        return bool(self.fs.exists(f"{self.root}/_done/{part}.json"))

    def receipts(self) -> Iterator[Receipt]:
        """The receipts of every committed batch."""
        paths = [f"{self.root}/_done/{name}" for name in self._names("_done") if name[0] != "."]
        for start in range(0, len(paths), 256):
            # `cat` would take brackets in the folder's name for a glob.
            for text in self.fs.cat_ranges(paths[start : start + 256], None, None):
                if isinstance(text, Exception):
                    raise text
                yield from (Receipt(**fields) for fields in json.loads(text))

    def sweep(self) -> None:
        """Remove what a dead worker or an interrupted run left half done."""
        done = {name.removesuffix(".json") for name in self._names("_done")}
        for folder in "rows", "_done":
            for name in self._names(folder):
                is_orphan = name.startswith("part-") and name.rpartition(".")[0] not in done
                if is_orphan or name.startswith(".part-"):
                    self.fs.rm_file(f"{self.root}/{folder}/{name}")

    def write_messages(self, kind: str, messages: Iterable[tuple[str, str]]) -> None:
        """Write `errors.parquet` or `warnings.parquet`, given `error` or `warning`."""
        import pyarrow.parquet as pq

        rows = [{"file": file, kind: message} for file, message in sorted(messages)]
        schema = pa.schema([("file", pa.string()), (kind, pa.string())])
        with self._replacing(f"{kind}s.parquet") as file:
            pq.write_table(pa.Table.from_pylist(rows, schema), file)

    def _names(self, folder: str) -> list[str]:
        path = self.root if folder == "." else f"{self.root}/{folder}"
        self.fs.invalidate_cache()
        paths = self.fs.ls(path, detail=False) if self.fs.exists(path) else []
        # An object store lists an empty folder's marker among the folder's entries.
        entries = (it.rstrip("/") for it in paths if it.strip("/") != path.strip("/"))
        return [posixpath.basename(entry) for entry in entries]

    @contextmanager
    def _replacing(self, name: str) -> Iterator[IO[bytes]]:
        """A file that appears whole or not at all. Readers of a dataset skip hidden names."""
        folder, name = posixpath.split(f"{self.root}/{name}")
        temporary = f"{folder}/.{name}.{uuid.uuid4().hex}"
        self.fs.makedirs(folder, exist_ok=True)
        with self.fs.open(temporary, "wb") as file:
            yield file
        self._rename(temporary, f"{folder}/{name}")

    def _rename(self, old: str, new: str) -> None:
        from fsspec import AbstractFileSystem

        if type(self.fs).mv is not AbstractFileSystem.mv:
            self.fs.mv(old, new)
            return
        # Where a file system cannot rename, fsspec's own `mv` does this, but expands globs first.
        self.fs.cp_file(old, new)
        self.fs.rm_file(old)
