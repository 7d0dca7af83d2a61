"""Memory usage of the current process."""

from pathlib import Path


def read_memory_usage(field: str) -> int:
    """Returns a `field` of smaps_rollup in bytes: "Anonymous" for private memory, or "Rss" for all resident memory."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{field}:"))
