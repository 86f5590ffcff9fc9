"""Files → typed tables, arrays and images. All parsing of numbers and dates is here."""
