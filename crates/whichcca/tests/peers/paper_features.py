"""The paper's table by tshark and pandas, for a capture's largest sender, as JSON lines."""

import argparse
import io
import subprocess
import sys

import pandas as pd

FIELDS = {
    "time": "frame.time_relative",
    "stream": "tcp.stream",
    "port": "tcp.srcport",
    "size": "tcp.len",
    "window": "tcp.window_size",
    "ack_rtt": "tcp.analysis.ack_rtt",
}
INTERVAL_NS = 100_000_000


def packets(capture: str) -> pd.DataFrame:
    fields = [word for field in FIELDS.values() for word in ("-e", field)]
    command = ["tshark", "-n", "-r", capture, "-Y", "tcp", "-T", "fields", *fields]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return pd.read_csv(io.BytesIO(text), sep="\t", names=list(FIELDS))


def table(frame: pd.DataFrame, smoothing: int) -> pd.DataFrame:
    sent = frame.groupby(["stream", "port"], as_index=False)[["size"]].sum()
    largest = sent.nlargest(1, "size").iloc[0]
    frame = frame[frame["stream"] == largest["stream"]]
    is_data = (frame["port"] == largest["port"]) & (frame["size"] > 0)
    nanoseconds = (frame["time"] * 1e9).round().astype("int64")
    frame = frame.assign(slot=(nanoseconds - nanoseconds[is_data].min()) // INTERVAL_NS)
    data = frame[is_data].groupby("slot")
    acks = frame[frame["port"] != largest["port"]].groupby("slot")
    slots = pd.RangeIndex(frame[is_data]["slot"].max() + 1)
    rows = pd.DataFrame({"time": slots * INTERVAL_NS / 1e9})
    rows["size"] = data["size"].sum().reindex(slots, fill_value=0)
    rows["Max_Winc"] = acks["window"].max().reindex(slots, fill_value=0)
    rows["Mbps"] = rows["size"] * 8e3 / INTERVAL_NS
    rows["Smoothed"] = rows["Mbps"].rolling(smoothing).mean()
    rows["rtt_ms"] = acks["ack_rtt"].mean().reindex(slots) * 1e3
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture")
    parser.add_argument("--smoothing", type=int, default=5)
    arguments = parser.parse_args()
    rows = table(packets(arguments.capture), arguments.smoothing)
    rows.to_json(sys.stdout, orient="records", lines=True)


if __name__ == "__main__":
    main()
