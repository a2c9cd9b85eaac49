"""Seeded damage to a design, and what it does to the answers."""
