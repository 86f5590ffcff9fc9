defaults:
  - um_ssc
