_target_: umauc_lightning.methods.easy_llp.EasyLLP
lr: 1e-3
