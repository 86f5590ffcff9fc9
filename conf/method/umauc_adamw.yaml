_target_: umauc_lightning.methods.umauc_adamw.UmAUCAdamW
lr: 3e-3
weight_decay: 0.05
