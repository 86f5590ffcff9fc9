# A pretrained network, with its own preprocessing. Needs the timm extra. To fine-tune, lower method.lr.
_target_: umauc_lightning.networks.pretrained.Timm
model: resnet18
frozen: true # embed each image once, and train two layers on that; false fine-tunes the whole network
weights: null # a file, in place of the download
image_size: null # by default, the side that the network was trained on
