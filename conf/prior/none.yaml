# Rows go into bags at random, and the bags are ordered by the proportions that they happen to get.
_target_: umauc_lightning.simulation.priors.NoPriors
