_target_: umauc_lightning.simulation.datasets.digits
