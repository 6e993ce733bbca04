"""Step 1: the filter bank, and correlation with it."""
