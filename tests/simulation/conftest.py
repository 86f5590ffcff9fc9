import pytest

from umauc_lightning.simulation import store


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between download attempts, recorded and not waited."""
    seconds = []
    monkeypatch.setattr(store, "sleep", seconds.append)
    return seconds
