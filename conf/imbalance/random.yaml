# Bags of random sizes.
_target_: umauc_lightning.simulation.sizes.RandomSizes
