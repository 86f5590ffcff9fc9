_target_: umauc_lightning.methods.supervised.Supervised
lr: 3e-3
weight_decay: 0.05
