"""Downloading one file, from the first of its hosts that delivers it whole."""

import logging
import sys
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from time import sleep

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file

log = logging.getLogger(__name__)
_PAUSES = (0, 1, 3)  # Seconds before each round of attempts, in which every host is asked once.
_CHUNK_BYTES = 2**16


class DownloadError(InputError):
    """No host delivered the file."""


class _TransientError(InputError):
    """Another attempt at the same address may succeed."""


def download_file(urls: Sequence[str], path: Path, md5: str, timeout: float, progress: bool) -> None:
    """Only a file with the checksum ``md5`` ever appears at ``path``. The error gives each host's last failure."""
    failures: dict[str, str] = {}
    worth_asking = list(urls)
    for pause in _PAUSES:
        sleep(pause)
        for url in list(worth_asking):
            log.info("Downloading %s", url)
            try:
                _attempt(url, path, md5, timeout, progress)
                return
            except InputError as error:
                log.info("%s", error)
                failures[url] = str(error)
                if not isinstance(error, _TransientError):
                    worth_asking.remove(url)
        if not worth_asking:
            break
    raise DownloadError(" ".join(failures.values()))


def _attempt(url: str, path: Path, md5: str, timeout: float, progress: bool) -> None:
    import pooch  # Slow to import, and rarely needed.
    import requests

    downloader = pooch.HTTPDownloader(
        progressbar=progress and sys.stderr.isatty(), chunk_size=_CHUNK_BYTES, timeout=timeout
    )
    with atomic_file(path) as partial:
        try:
            downloader(url, str(partial), None)
        except requests.HTTPError as error:
            status = error.response.status_code  # type: ignore[union-attr]
            busy = status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
            kind = _TransientError if busy else InputError
            raise kind(f"Downloading {url} failed (HTTP {status}).") from error
        except ValueError as error:  # requests' errors for a malformed address are all ValueErrors.
            raise InputError(f"{url} is not an address to download from: {error}") from error
        except requests.RequestException as error:
            raise _TransientError(f"Downloading {url} failed ({type(error).__name__}).") from error
        if (found := pooch.file_hash(str(partial), alg="md5")) != md5:
            raise _TransientError(f"{url} has the checksum {found}, not {md5}, and was discarded.")
