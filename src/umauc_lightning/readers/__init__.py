"""Files → typed tables, arrays and orders. All the parsing of numbers and dates, and no torch."""
