"""Tables as CSV and xlsx files. Faults in a file are `ValidationError`s that name the row and the cause."""
