_target_: umauc_lightning.simulation.sizes.ReducedSizes
tau: 0.2
