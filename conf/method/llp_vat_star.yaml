defaults:
  - llp_vat
  - _self_

_target_: umauc_lightning.methods.llp_vat.LLPVATStar
