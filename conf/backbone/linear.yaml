_target_: umauc_lightning.networks.linear.Linear
