_target_: umauc_lightning.methods.umauc.UmAUC
lr: 0.1
gamma: 0.04
weight_decay: 1e-5
margin: 4
stages: [0.8, 0.95]
stage_decay: 10
max_heads: 64
