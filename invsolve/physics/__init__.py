"""The equations, each as a forward model: from unknowns to readings."""
