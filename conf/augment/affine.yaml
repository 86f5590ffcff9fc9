name: affine
_target_: umauc_lightning.training.augmentation.RandomAffine
rotate: 12
scale: 0.15
shear: 0.15
shift: 0.08
flip: ${oc.select:dataset.symmetric,false}
