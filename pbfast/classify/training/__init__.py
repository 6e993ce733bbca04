"""`train` and `split`, their loop, and what goes into it."""
