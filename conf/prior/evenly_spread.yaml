_target_: umauc_lightning.simulation.priors.EvenPriors
gap: 0.8 # between the highest and the lowest, which lie equally far from a half
