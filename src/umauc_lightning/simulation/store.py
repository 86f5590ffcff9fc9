"""The folder of data files, and downloads into it."""

import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from time import sleep

from filelock import FileLock

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, require_writable

log = logging.getLogger(__name__)
_PAUSES = (0, 1, 3)  # Seconds before each round of attempts, in which every host is asked once.
_CHUNK_BYTES = 2**16


class DownloadError(InputError):
    """No host delivered the file."""


class _TransientError(InputError):
    """Another attempt at the same address may succeed."""


@dataclass(frozen=True)
class DataStore:
    """``data_dir``, in torchvision's layout.

    Attributes:
        mirror: a base URL to use in place of each data set's home. It is laid out like ``root``.
        timeout: seconds to wait for a connection, or for the next bytes.
        progress: show a bar for each download, if stderr is a terminal.
    """

    root: Path
    mirror: str | None = None
    timeout: float = 30.0
    download: bool = True
    progress: bool = True

    def fetch(self, folder: str, files: Mapping[str, str], url: str | Sequence[str]) -> list[Path]:
        """The paths of ``files`` (name → MD5) in ``root/folder``, downloading those not there.

        Args:
            url: the address that the files' names are added to, or several to try in turn.
        """
        paths = [self.root / folder / name for name in files]
        if all(path.is_file() for path in paths):
            return paths
        homes = [url] if isinstance(url, str) else url
        if not (isinstance(homes, Sequence) and homes and all(isinstance(home, str) for home in homes)):
            raise InputError(f"dataset.url must be an address, or a list of them; got {url!r}.")
        try:
            if not self.download:
                raise InputError("Downloads are off.")
            require_writable(self.root / folder)
            with FileLock(self.root / folder / ".download.lock"):
                for path in paths:
                    if not path.is_file():  # Another job may have brought it while this one waited.
                        self._download(homes, path, files[path.name])
        except (InputError, OSError) as error:
            missing = "".join(f"\n  {path}  (from {homes[0]}{path.name})" for path in paths if not path.is_file())
            raise (DownloadError if isinstance(error, DownloadError) else InputError)(
                f"Data is missing. {error}\nPut these files in place, run `umauc data NAME` where there is a "
                f"network, or set `mirror`:{missing}"
            ) from error
        return paths

    def _download(self, homes: Sequence[str], path: Path, md5: str) -> None:
        """Only a file with the checksum ``md5`` ever appears at ``path``. The error gives each host's last failure."""
        failures: dict[str, str] = {}
        worth_asking = [home + path.name for home in homes]
        if self.mirror:
            worth_asking = [f"{self.mirror.rstrip('/')}/{path.relative_to(self.root).as_posix()}"]
        for pause in _PAUSES:
            sleep(pause)
            for url in list(worth_asking):
                log.info("Downloading %s", url)
                try:
                    return self._attempt(url, path, md5)
                except InputError as error:
                    log.info("%s", error)
                    failures[url] = str(error)
                    if not isinstance(error, _TransientError):
                        worth_asking.remove(url)
            if not worth_asking:
                break
        raise DownloadError(" ".join(failures.values()))

    def _attempt(self, url: str, path: Path, md5: str) -> None:
        import pooch  # Slow to import, and rarely needed.
        import requests

        downloader = pooch.HTTPDownloader(
            progressbar=self.progress and sys.stderr.isatty(), chunk_size=_CHUNK_BYTES, timeout=self.timeout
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
