"""The only code that knows what earlier releases stored."""
