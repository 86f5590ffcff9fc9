defaults:
  - umauc
