import pytest

from umauc_lightning.research.results import report


@pytest.fixture
def no_pages(monkeypatch):
    """For tests of what is read and kept, which need not wait for the figures."""
    monkeypatch.setattr(report, "_write_pages", lambda found, out: None)
