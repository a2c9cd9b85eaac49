"""The build flow for a chip of one's own: a Liberty library in the place of a board."""
