# Bags of equal size.
_target_: umauc_lightning.simulation.sizes.EqualSizes
