_target_: umauc_lightning.networks.mlp.MLP
width: 300
depth: 4
dropout: 0.2
