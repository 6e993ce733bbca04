"""Run folders: their files, and predicting and reporting with them."""
