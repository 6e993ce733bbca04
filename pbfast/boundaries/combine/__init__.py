"""Step 4: from the gradients to boundaries, by the classic formula or by a network."""
