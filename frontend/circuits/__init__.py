"""A described circuit, from real numbers to integers that are shown to follow them."""
