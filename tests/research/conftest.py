import pytest
from hydra._internal.hydra import Hydra


@pytest.fixture(autouse=True)
def composing_once(monkeypatch):
    """Hydra composes a config twice, first only to see whether it asks for a sweep. That is a third of a short run."""
    get_mode = Hydra.get_mode

    def only_if_it_might(self, config_name, overrides):
        might = any(override.startswith(("experiment=", "tune=", "launcher=")) for override in overrides)
        return get_mode(self, config_name, overrides) if might else None

    monkeypatch.setattr(Hydra, "get_mode", only_if_it_might)
