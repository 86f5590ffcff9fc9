"""What a run is called, what its folder holds, and the results of finished ones."""
