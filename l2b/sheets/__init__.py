"""Tables as CSV and xlsx files."""
