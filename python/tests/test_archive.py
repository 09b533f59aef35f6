import json
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pyarrow.parquet as pq
import pytest
import whichcca
from conftest import Rows, plain
from distributed import Client, LocalCluster
from whichcca import ArchiveSummary


def loopback_cluster(workers: int, *, processes: bool) -> LocalCluster:
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    """Workers in this process, which share its in-memory file system."""
    with loopback_cluster(1, processes=False) as cluster, Client(cluster) as client:
        yield client


def fill(folder: Path, example: Path, count: int) -> Path:
    folder.mkdir(exist_ok=True)
    for number in range(count):
        shutil.copy(example, folder / f"{number:03}.pcap.gz")
    return folder


def rows(output: Path) -> Rows:
    return sorted(plain(pq.read_table(output / "rows")), key=lambda row: row["file"])


def failed(output: Path) -> list[str]:
    return [Path(row["file"]).name for row in pq.read_table(output / "errors.parquet").to_pylist()]


def test_a_bad_file_is_an_error_and_a_rerun_reads_only_what_is_new(
    client: Client, example: Path, tmp_path: Path
) -> None:
    folder, output = fill(tmp_path / "in", example, 3), tmp_path / "out"
    (folder / "bad.pcap.gz").write_text("long enough, but not at all a capture")
    assert whichcca.archive(folder / "*.gz", output, client) == ArchiveSummary(4, 0, 1)
    fill(folder, example, 5)
    assert whichcca.archive(folder, output, client) == ArchiveSummary(2, 4, 1)
    assert (len(rows(output)), failed(output)) == (5, ["bad.pcap.gz"])


def test_a_file_that_could_not_be_opened_is_tried_again(
    client: Client, example: Path, tmp_path: Path
) -> None:
    folder, output = fill(tmp_path / "in", example, 1), tmp_path / "out"
    (folder / "late.pcap.gz").symlink_to(tmp_path / "late")
    assert whichcca.archive(folder, output, client) == ArchiveSummary(2, 0, 1)
    shutil.copy(example, tmp_path / "late")
    assert whichcca.archive(folder, output, client) == ArchiveSummary(1, 1, 0)
    assert (len(rows(output)), failed(output)) == (2, [])


def test_a_part_without_its_receipt_is_not_doubled(
    client: Client, example: Path, tmp_path: Path
) -> None:
    folder, output = fill(tmp_path / "in", example, 4), tmp_path / "out"
    whichcca.archive(folder, output, client, batch_size=2)
    whole = rows(output)
    next((output / "_done").iterdir()).unlink()
    assert whichcca.archive(folder, output, client) == ArchiveSummary(2, 2, 0)
    assert rows(output) == whole


def test_a_url_is_read_through_fsspec(client: Client, example: Path, tmp_path: Path) -> None:
    fsspec.filesystem("memory").pipe("/in/a.pcap.gz", example.read_bytes())
    whichcca.archive("memory://in/*.gz", tmp_path, client, table="flows")
    expected = plain(whichcca.flows(example))[0] | {"file": "memory:///in/a.pcap.gz"}
    assert rows(tmp_path) == [expected]


@pytest.mark.parametrize("is_remote", [False, True])
def test_brackets_in_a_folders_name_are_no_glob(
    client: Client, example: Path, tmp_path: Path, is_remote: bool
) -> None:
    root = f"memory://{tmp_path}" if is_remote else str(tmp_path)
    with fsspec.open(f"{root}/in[1]/a.pcap.gz", "wb", expand=False) as file:
        file.write(example.read_bytes())
    for expected in ArchiveSummary(1, 0, 0), ArchiveSummary(0, 1, 0):
        assert whichcca.archive(f"{root}/in[1]", f"{root}/out[1]", client) == expected


def test_an_object_stores_empty_folder_is_empty(
    client: Client, example: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    store = fsspec.filesystem("memory")
    store.mkdir("/empty")
    plain_ls = type(store).ls

    def ls_with_marker(self: object, path: str, detail: bool = True) -> list[object]:
        """S3 lists the object that its console makes for a folder."""
        marker = [f"{path}/"] if path == "/empty" and not detail else []
        return [*marker, *plain_ls(self, path, detail)]

    monkeypatch.setattr(type(store), "ls", ls_with_marker)
    assert whichcca.archive(example, "memory://empty", client) == ArchiveSummary(1, 0, 0)


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_folder_is_listed_as_the_command_line_lists_it(
    client: Client,
    example: Path,
    tmp_path: Path,
    command_line: Callable[..., Rows],
    is_remote: bool,
) -> None:
    folder, output = fill(tmp_path / "in", example, 1), tmp_path / "out"
    fill(folder / ".trash", example, 1)
    fill(folder / "below", example, 1)
    shutil.copy(example, folder / "trace")
    (folder / "README").write_text("long enough, but not at all a capture")
    (folder / "empty").touch()
    source = f"memory://{folder}" if is_remote else folder
    if is_remote:
        for path in filter(Path.is_file, folder.rglob("*")):
            fsspec.filesystem("memory").pipe(str(path), path.read_bytes())
    with pytest.warns(whichcca.CaptureWarning, match="passed over"):
        assert whichcca.archive(source, output, client) == ArchiveSummary(3, 0, 0)
    files = [row["file"].removeprefix("memory://") for row in rows(output)]
    assert files == [row["file"] for row in command_line(folder)]


def test_an_output_is_never_mixed_with_other_results(
    client: Client, example: Path, tmp_path: Path
) -> None:
    whichcca.archive(example, tmp_path / "out", client)
    with pytest.raises(ValueError, match="another among"):
        whichcca.archive(example, tmp_path / "out", client, among="all")
    with pytest.raises(ValueError, match="not empty"):
        whichcca.archive(example, tmp_path, client)
    with pytest.raises(ValueError, match="needs a key"):
        whichcca.archive(example, tmp_path / "other", client, anonymize=True)


def test_a_cut_file_is_warned_of_and_listed(client: Client, example: Path, tmp_path: Path) -> None:
    folder, output = fill(tmp_path / "in", example, 1), tmp_path / "out"
    (folder / "cut.pcap.gz").write_bytes(example.read_bytes()[:50_000])
    with pytest.warns(whichcca.CaptureWarning, match="1 of 2 captures"):
        assert whichcca.archive(folder, output, client).warned == 1
    [row] = pq.read_table(output / "warnings.parquet").to_pylist()
    assert row["file"].endswith("cut.pcap.gz") and "cut short" in row["warning"]


def test_no_file_of_an_anonymized_archive_holds_a_name_or_an_address(
    client: Client, example: Path, tmp_path: Path
) -> None:
    folder, output = fill(tmp_path / "site_192_0_2_1", example, 1), tmp_path / "out"
    (folder / "bad.pcap").write_text("long enough, but not at all a capture")
    (folder / "cut.pcap.gz").write_bytes(example.read_bytes()[:50_000])
    for expected in ArchiveSummary(3, 0, 1), ArchiveSummary(0, 3, 1):
        with pytest.warns(whichcca.CaptureWarning):
            assert whichcca.archive(folder, output, client, key="k", host="192.0.2.1") == expected
    texts = [path.read_text() for path in output.rglob("*.json")]
    texts += [str(pq.read_table(path).to_pylist()) for path in output.rglob("*.parquet")]
    assert not any(secret in "".join(texts) for secret in ("site_", "192.0.2.1", ".pcap"))
    [warning] = pq.read_table(output / "warnings.parquet").to_pylist()
    assert warning["file"] in {row["file"] for row in rows(output)}


def test_an_archive_of_the_first_release_goes_on(
    client: Client, example: Path, tmp_path: Path
) -> None:
    folder, output = fill(tmp_path / "in", example, 1), tmp_path / "out"
    whichcca.archive(folder, output, client, key="k", host="192.0.2.1")
    settings = json.loads((output / "_settings.json").read_text())
    old = settings | {"version": "0.0.9", "host": ["192.0.2.1"]}
    del old["names"], old["asn"]
    (output / "_settings.json").write_text(json.dumps(old))
    receipt = {"file": str(folder / "000.pcap.gz"), "error": None, "retry": False}
    next((output / "_done").iterdir()).write_text(json.dumps([receipt]))
    fill(folder, example, 2)
    summary = whichcca.archive(folder, output, client, key="k", host="192.0.2.1")
    assert summary == ArchiveSummary(1, 1, 0)


def test_a_worker_that_dies_midway_loses_and_doubles_no_row(
    example: Path, tmp_path: Path, command_line: Callable[..., Rows]
) -> None:
    captures, batch_size = 100, 2
    folder, output = fill(tmp_path / "in", example, captures), tmp_path / "out"
    cluster = loopback_cluster(2, processes=True)
    with cluster, Client(cluster) as client, ThreadPoolExecutor() as threads:
        victim, _ = client.run(os.getpid).values()
        run = threads.submit(whichcca.archive, folder, output, client, batch_size=batch_size)
        while len(list(output.glob("_done/part-*"))) < 5 and not run.done():
            time.sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        assert len(list(output.glob("_done/part-*"))) < captures // batch_size
        assert run.result() == ArchiveSummary(captures, 0, 0)
    assert rows(output) == command_line(folder)
