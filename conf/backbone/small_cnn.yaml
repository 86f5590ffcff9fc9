_target_: umauc_lightning.networks.small_cnn.SmallCNN
channels: 24
pools: 3
whiten: true
