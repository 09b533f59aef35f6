"""Names the congestion control behind each TCP and QUIC flow in a packet capture."""

from ._archive import ArchiveSummary, archive
from ._native import __version__
from ._tables import CaptureError, CaptureWarning, features, flows, identify

__all__ = [
    "ArchiveSummary",
    "CaptureError",
    "CaptureWarning",
    "__version__",
    "archive",
    "features",
    "flows",
    "identify",
]
