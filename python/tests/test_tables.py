import _thread
import gzip
import os
import struct
import subprocess
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq
import pytest
import whichcca
from conftest import Rows, plain

ASN = Path(__file__).resolve().parents[2] / "fixtures" / "asn.mmdb"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("identify", {}),
        ("identify", {"among": "reno,cubic", "sort": "-bytes", "min_bytes": "1MB"}),
        ("identify", {"by": "host"}),
        ("identify", {"by": "prefix", "prefix4": 16}),
        ("identify", {"by": "all", "among": "all"}),
        ("identify", {"by": "asn", "asn": ASN}),
        ("flows", {}),
        ("flows", {"asn": ASN}),
        ("features", {"reading": "tshark", "smoothing": 3}),
        ("features", {"set": "rounds"}),
    ],
)
def test_rows_are_the_command_lines(
    name: str, options: dict[str, Any], example: Path, command_line: Callable[..., Rows]
) -> None:
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    expected = command_line(name, example, example, *flags)
    table = getattr(whichcca, name)([example, str(example)], **options)
    assert table.column_names == list(expected[0])
    assert plain(table) == expected


def test_a_key_log_opens_quic(command_line: Callable[..., Rows]) -> None:
    capture, keylog = (ASN.parent / "quic" / f"reno.{end}" for end in ("sender.pcap.zst", "keylog"))
    rows = plain(whichcca.flows(capture, keylog=keylog))
    assert [(row["transport"], row["decryption"]) for row in rows] == [("quic", "decrypted")]
    assert rows == command_line("flows", capture, f"--keylog={keylog}")


def test_the_command_lines_parquet_is_the_same_table(example: Path, tmp_path: Path) -> None:
    output = tmp_path / "rows.parquet"
    binary = os.environ.get("WHICHCCA_BIN", "whichcca")
    subprocess.run([binary, example, "-o", output], check=True)
    assert plain(pq.read_table(output)) == plain(whichcca.identify(example))


def test_bytes_give_what_their_file_gives(example: Path) -> None:
    content = example.read_bytes()
    table = whichcca.identify([content, bytearray(content), example])
    assert table["file"].to_pylist() == ["<bytes 0>", "<bytes 1>", str(example)]
    first, *others = plain(table.drop_columns("file"))
    assert others == [first, first]


def test_names_are_read_when_asked_for_and_never_anonymized(example: Path) -> None:
    question = b"\x07example\x03org\0" + struct.pack("!HH", 1, 1)
    record = struct.pack("!HHHIH4B", 0xC00C, 1, 1, 60, 4, 192, 0, 2, 1)
    dns = struct.pack("!6H", 1, 0x8180, 1, 1, 0, 0) + question + record
    udp = struct.pack("!4H", 53, 999, 8 + len(dns), 0) + dns
    ip = struct.pack("!HH4xBB2x8B", 0x4500, 20 + len(udp), 64, 17, 192, 0, 2, 53, 192, 0, 2, 2)
    frame = bytes(12) + b"\x08\0" + ip + udp
    pcap = gzip.decompress(example.read_bytes())
    # The answer gets the time of the first packet, and goes before it.
    capture = pcap[:32] + struct.pack("<II", len(frame), len(frame)) + frame + pcap[24:]
    asking: list[dict[str, Any]] = [{"names": True}, {"by": "name"}, {"host": "example.org"}]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "skipped", whichcca.CaptureWarning)
        assert whichcca.identify(capture)["name"].to_pylist() == [None]
        assert whichcca.flows(capture, names=True)["name"].to_pylist() == ["example.org"]
        for options in asking:
            assert whichcca.identify(capture, **options)["name"].to_pylist() == ["example.org"]
            with pytest.raises(ValueError, match="anonymize"):
                whichcca.identify(capture, anonymize=True, **options)


def test_pandas_and_polars_take_a_table(example: Path) -> None:
    table = whichcca.identify(example)
    assert list(table.to_pandas()["verdict"]) == list(pl.DataFrame(table)["verdict"]) == ["cubic"]


def test_selections_take_python_values(example: Path) -> None:
    assert len(whichcca.flows(example, host=ip_network("192.0.2.0/24"), port=["1-65535", 80])) == 1
    nothing = whichcca.flows(example, since=date(2200, 1, 1))
    assert len(nothing) == 0 and nothing.schema == whichcca.flows([]).schema


def test_a_key_fixes_the_anonymous_addresses(example: Path) -> None:
    first, second = (whichcca.flows(example, key=key)["server"] for key in ("k", b"k"))
    assert first == second != whichcca.flows(example)["server"]


def test_faults_are_exceptions(example: Path, tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match="gone.pcap"):
        whichcca.flows(tmp_path / "gone.pcap")
    with pytest.raises(whichcca.CaptureError, match="not a pcap"):
        whichcca.flows(b"long enough, but not at all a capture")
    wrong: list[dict[str, Any]] = [{"among": ["cubik"]}, {"by": "cubik"}, {"sort": "cubik"}]
    for options in wrong:
        with pytest.raises(ValueError, match="cubik"):
            whichcca.identify(example, **options)
    with pytest.raises(TypeError, match="among"):
        whichcca.flows(example, among="all")  # type: ignore[call-arg]


def test_faults_can_be_warnings_that_leave_the_other_rows(example: Path, tmp_path: Path) -> None:
    with pytest.warns(whichcca.CaptureWarning, match="gone.pcap"):
        assert len(whichcca.flows([tmp_path / "gone.pcap", example], errors="warn")) == 1


def test_other_threads_run_and_ctrl_c_ends_an_endless_capture(
    example: Path, tmp_path: Path
) -> None:
    content, pipe = gzip.decompress(example.read_bytes()), tmp_path / "pipe"
    os.mkfifo(pipe)
    exhausted = threading.Event()

    def feed() -> None:
        with suppress(BrokenPipeError), pipe.open("wb") as file:
            file.write(content)
            _thread.interrupt_main()
            for _ in range(10_000):
                file.write(content[24:])  # The records, without the file's header.
            exhausted.set()

    feeder = threading.Thread(target=feed)
    feeder.start()
    with pytest.raises(KeyboardInterrupt):
        whichcca.flows(pipe)
    feeder.join()
    assert not exhausted.is_set()
