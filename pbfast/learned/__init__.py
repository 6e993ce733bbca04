"""The learned method: weights, what their network reads, and the map that it gives."""
