"""The W&B client is replaced here, so nothing is sent."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import wandb
from wandb.sdk.lib.service.service_connection import WandbApiFailedError
from wandb.sdk.lib.service.service_token import WandbServiceConnectionError
from wandb_workspaces.workspaces import Workspace

from umauc_lightning.errors import InputError
from umauc_lightning.research.tracking import weights_and_biases
from umauc_lightning.research.tracking.weights_and_biases import save_workspace


@pytest.fixture(autouse=True)
def logged_in(monkeypatch):
    monkeypatch.setattr(weights_and_biases, "why_offline", lambda: None)


@pytest.mark.parametrize("kind", [WandbApiFailedError, WandbServiceConnectionError, wandb.errors.CommError, KeyError])
@pytest.mark.parametrize("entity", [None, "team"])
def test_a_failure_of_the_service_is_a_message(monkeypatch, kind, entity):
    monkeypatch.setattr(wandb, "Api", Mock(side_effect=kind("no such project")))
    monkeypatch.setattr(Workspace, "save", Mock(side_effect=kind("no such project")))
    with pytest.raises(InputError, match=r"did not save the dashboard.*no such project"):
        save_workspace(entity, "umauc")


def test_the_entity_defaults_to_the_accounts_or_is_asked_for(monkeypatch):
    monkeypatch.setattr(Workspace, "save", lambda self: SimpleNamespace(url=f"{self.entity}/{self.project}"))
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(default_entity="me"))
    assert save_workspace(None, "umauc") == "me/umauc"
    monkeypatch.setattr(wandb, "Api", lambda: SimpleNamespace(default_entity=None))
    with pytest.raises(InputError, match="--entity"):
        save_workspace(None, "umauc")
