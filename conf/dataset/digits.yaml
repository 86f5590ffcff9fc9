# scikit-learn's 8 x 8 digits, which need no download.
_target_: umauc_lightning.simulation.datasets.digits
