"""Pages, pictures and words about a design."""
