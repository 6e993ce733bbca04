"""The network of the learned step 4: its table of layers, its numbers, and its torch module."""
