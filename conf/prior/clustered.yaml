# Rows go into bags by their features: random lines halve the thumbnails or vectors again and again.
_target_: umauc_lightning.simulation.priors.Clustered
