"""Choosing formats: from a floating-point network to integers that stay close to it."""
