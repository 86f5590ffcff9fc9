"""The folder of data files, and downloads into it."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from umauc_lightning.errors import InputError
from umauc_lightning.files import atomic_file, require_writable

log = logging.getLogger(__name__)


def default_data_dir() -> Path:
    return platformdirs.user_cache_path("umauc-lightning")


@dataclass(frozen=True)
class DataStore:
    """``data_dir``, in torchvision's layout.

    Attributes:
        mirror: a base URL to use in place of each data set's home. It is laid out like ``root``.
        timeout: seconds to wait for a connection, or for the next bytes.
    """

    root: Path
    mirror: str | None = None
    timeout: float = 30.0
    download: bool = True

    def fetch(self, folder: str, files: Mapping[str, str], url: str) -> list[Path]:
        """The paths of ``files`` (name → MD5) in ``root/folder``, downloading from ``url`` those not there."""
        paths = [self.root / folder / name for name in files]
        if all(path.is_file() for path in paths):
            return paths
        try:
            if not self.download:
                raise InputError("Downloads are off.")
            require_writable(self.root / folder)
            with FileLock(self.root / folder / ".download.lock"):
                for path in paths:
                    if not path.is_file():  # Another job may have brought it while this one waited.
                        self._download(path, files[path.name], url)
        except InputError as error:
            missing = "".join(f"\n  {path}  (from {url}{path.name})" for path in paths if not path.is_file())
            raise InputError(
                f"Data is missing. {error}\nPut these files in place, run `umauc data NAME` where there is a "
                f"network, or set `mirror`:{missing}"
            ) from error
        return paths

    def _download(self, path: Path, md5: str, home: str) -> None:
        import pooch  # Slow to import, and rarely needed.

        url = f"{self.mirror.rstrip('/')}/{path.relative_to(self.root).as_posix()}" if self.mirror else home + path.name
        log.info("Downloading %s", url)
        with atomic_file(path) as partial:
            try:
                pooch.HTTPDownloader(timeout=self.timeout)(url, str(partial), None)
            except OSError as error:
                status = getattr(getattr(error, "response", None), "status_code", None)
                cause = f"HTTP {status}" if status else type(error).__name__
                raise InputError(f"Downloading {url} failed ({cause}).") from error
            if (found := pooch.file_hash(str(partial), alg="md5")) != md5:
                raise InputError(f"{url} has the checksum {found}, not {md5}, and was discarded.")
