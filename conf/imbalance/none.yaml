_target_: umauc_lightning.simulation.sizes.EqualSizes
