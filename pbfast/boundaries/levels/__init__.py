"""Before step 1: from pixels of any type and range to 8-bit levels, and to planes of colour."""
