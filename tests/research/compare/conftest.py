import pytest

from umauc_lightning.research.compare import report


@pytest.fixture
def no_pages(monkeypatch):
    """For tests of what is read and kept, which need not wait for the figures."""
    monkeypatch.setattr(report, "write_pages", lambda runs, out, notes: None)
