"""Fetching a file from the first mirror that has a good copy.

A download goes to a scratch folder and gets its real name only once it has been checked, so a
file that has its real name is whole.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

Content = TypeVar("Content")

_TIMEOUT_SECONDS = 30  # of silence from a mirror, not for the whole file


def cache_folder() -> Path:
    """Where downloads are kept: `MINIGRAD_DATA`, or else the system's folder for caches."""
    import pooch  # type: ignore[import-untyped]  # here, because it is slow to import

    return Path(os.environ.get("MINIGRAD_DATA") or pooch.os_cache("minigrad")).expanduser()


def fetch(
    target: Path, mirrors: Sequence[str], read: Callable[[Path], Content], progress: bool
) -> Content:
    """Download `target` and return `read` of it. `read` raises `ValueError` for a bad copy."""
    import pooch

    target.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for mirror in mirrors:
        url = mirror + target.name
        with tempfile.TemporaryDirectory(prefix=".download-", dir=target.parent) as scratch:
            partial = Path(scratch, target.name)
            download = pooch.HTTPDownloader(
                progressbar=progress, chunk_size=1 << 16, timeout=_TIMEOUT_SECONDS
            )
            try:
                download(url, str(partial), None)
                content = read(partial)
            except (OSError, ValueError) as error:
                failures.append(f"\n  {url}: {str(error).replace(str(partial), 'the copy there')}")
                continue
            partial.replace(target)
            return content
    raise ConnectionError(f"{target.name} could not be downloaded:{''.join(failures)}")
