"""Starting points for learning on the chip, and its floating-point counterpart."""
