"""pb-lite as published. `formula.boundaries` is its four steps; each has a file of its own."""
