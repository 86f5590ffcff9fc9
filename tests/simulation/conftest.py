import pytest

from umauc_lightning.simulation import download


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between download attempts, recorded and not waited."""
    seconds = []
    monkeypatch.setattr(download, "sleep", seconds.append)
    return seconds
