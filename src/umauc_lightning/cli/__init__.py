"""The ``umauc`` command."""
