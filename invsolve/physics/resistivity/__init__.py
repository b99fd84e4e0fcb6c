"""Resistivity surveys: point currents in the ground, over a section or in 3D."""
