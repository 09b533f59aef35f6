"""The keyword options, and their translation for the native module."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from datetime import date
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any, Literal, TypedDict

Host = str | IPv4Address | IPv6Address | IPv4Network | IPv6Network


class Options(TypedDict, total=False):
    """What every table takes. Each means what the flag of the same name does."""

    merge: bool
    jobs: int | None
    max_memory: int | str | None
    keylog: str | os.PathLike[str] | None
    host: Host | Iterable[Host] | None
    port: int | str | Iterable[int | str] | None
    min_bytes: int | str | None
    max_bytes: int | str | None
    since: date | float | str | None
    until: date | float | str | None
    sort: str | None
    anonymize: bool
    key: str | bytes | None
    errors: Literal["raise", "warn"]


class FlowsOptions(Options, total=False):
    """What `flows` takes."""

    names: bool
    asn: str | os.PathLike[str] | None


class IdentifyOptions(FlowsOptions, total=False):
    """What `identify` takes."""

    all: bool
    by: Literal["flow", "host", "name", "prefix", "asn", "all"]
    prefix4: int | None
    prefix6: int | None
    model: str | os.PathLike[str] | None
    among: str | Iterable[str] | None


class FeaturesOptions(Options, total=False):
    """What `features` takes."""

    all: bool
    set: Literal["paper", "rounds"]
    reading: Literal["rebuilt", "tshark"]
    smoothing: int | None


KINDS: dict[str, Any] = {
    "identify": IdentifyOptions,
    "flows": FlowsOptions,
    "features": FeaturesOptions,
}


def choice(given: Mapping[str, Any], name: str, *allowed: str) -> str:
    """The option `name`, which is one of `allowed`, and by default the first."""
    value: str = given.get(name, allowed[0])
    if value not in allowed:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(allowed)}")
    return value


def _texts(value: Any) -> list[str]:
    if value is None:
        return []
    # A network is iterable, over its addresses.
    is_one = isinstance(value, str | IPv4Network | IPv6Network) or not isinstance(value, Iterable)
    texts = [str(item) for item in ([value] if is_one else value)]
    if not texts:
        raise ValueError("an empty list would select nothing; give None to select everything")
    return texts


def translate(kind: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every entry that the native module reads, for the function called `kind`."""
    if unexpected := given.keys() - KINDS[kind].__optional_keys__:
        raise TypeError(f"{kind}() got an unexpected keyword argument {min(unexpected)!r}")
    table = {
        "identify": choice(given, "by", "flow", "host", "name", "prefix", "asn", "all"),
        "flows": "connections",
        "features": choice(given, "set", "paper", "rounds"),
    }[kind]
    for owner, names in ("paper", ["reading", "smoothing"]), ("prefix", ["prefix4", "prefix6"]):
        if table != owner and any(given.get(name) is not None for name in names):
            raise ValueError(f"{' and '.join(names)} are only for {owner!r}")
    if table == "asn" and given.get("asn") is None:
        raise ValueError("by='asn' needs a database, such as asn='GeoLite2-ASN.mmdb'")
    key = given.get("key")
    paths = {name: given.get(name) for name in ("model", "asn", "keylog")}
    bounded = ("min_bytes", "max_bytes", "since", "until", "max_memory")
    bounds = {name: given.get(name) for name in bounded}
    return {
        **{name: given.get(name) for name in ("sort", "jobs", "prefix4", "prefix6", "smoothing")},
        **{name: bool(given.get(name)) for name in ("all", "merge", "anonymize")},
        **{name: None if bound is None else str(bound) for name, bound in bounds.items()},
        **{name: None if path is None else os.fspath(path) for name, path in paths.items()},
        "table": table,
        "host": _texts(given.get("host")),
        "port": _texts(given.get("port")),
        "key": key.encode() if isinstance(key, str) else key,
        # None in place of False, since the stored settings of an archive may lack this entry.
        "names": bool(given.get("names")) or table == "name" or None,
        "among": ",".join(_texts(given.get("among"))) or None,
        "tshark": choice(given, "reading", "rebuilt", "tshark") == "tshark",
    }
