defaults:
  - umauc_adamw
