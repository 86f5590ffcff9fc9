"""The folder of data files, and downloads into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from umauc_lightning.errors import InputError
from umauc_lightning.files import require_writable
from umauc_lightning.simulation.download import DownloadError, download_file


def default_data_dir() -> Path:
    return platformdirs.user_cache_path("umauc-lightning")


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
                        download_file(self._addresses(path, homes), path, files[path.name], self.timeout, self.progress)
        except (InputError, OSError) as error:
            missing = "".join(f"\n  {path}  (from {homes[0]}{path.name})" for path in paths if not path.is_file())
            raise (DownloadError if isinstance(error, DownloadError) else InputError)(
                f"Data is missing. {error}\nPut these files in place, run `umauc data NAME` where there is a "
                f"network, or set `mirror`:{missing}"
            ) from error
        return paths

    def _addresses(self, path: Path, homes: Sequence[str]) -> list[str]:
        if self.mirror:
            return [f"{self.mirror.rstrip('/')}/{path.relative_to(self.root).as_posix()}"]
        return [home + path.name for home in homes]
