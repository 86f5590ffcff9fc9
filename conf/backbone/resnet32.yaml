_target_: umauc_lightning.networks.resnet.ResNet32
