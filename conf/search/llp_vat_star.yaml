defaults:
  - llp_vat
