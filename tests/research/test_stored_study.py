"""What the `optuna` extra installs must be able to keep a study."""

import optuna

from helpers import train


def test_a_second_optuna_sweep_adds_to_the_stored_study():
    storage = "sqlite:///study.db"
    sweeper = ["hydra/sweeper=optuna", f"hydra.sweeper.storage={storage}", "hydra.sweeper.study_name=lr"]
    for _ in range(2):
        result = train(
            "-m", *sweeper, "hydra.sweeper.n_trials=1", "method.lr=choice(0.1)", "backbone=linear", "epochs=1"
        )
        assert result.code == 0, result.text
    assert [trial.state.name for trial in optuna.load_study("lr", storage).trials] == ["COMPLETE"] * 2
