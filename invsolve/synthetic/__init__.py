"""Seeded generators of θ and of the data that it gives."""
