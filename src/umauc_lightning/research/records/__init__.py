"""What a run is called, what it records, and the ledger of finished ones."""
