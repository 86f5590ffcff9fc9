_target_: umauc_lightning.methods.easy_llp.EasyLLP
lr: 3e-5 # Its loss has no lower bound, so faster rates overfit.
