# Half of the bags shrink to tau times their size.
_target_: umauc_lightning.simulation.sizes.ReducedSizes
tau: 0.2
