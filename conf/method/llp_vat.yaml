_target_: umauc_lightning.methods.llp_vat.LLPVAT
lr: 3e-4
xi: 1e-6
epsilon: 6
weight: 0.5 # tuned; the authors use 0.05
ramp: 0.4
