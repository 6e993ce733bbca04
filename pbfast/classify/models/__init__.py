"""The networks, and a network with the normalisation of its input."""
