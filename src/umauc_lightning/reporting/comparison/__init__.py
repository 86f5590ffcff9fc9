"""`umauc compare`: runs, arranged by any keys of their configs."""
