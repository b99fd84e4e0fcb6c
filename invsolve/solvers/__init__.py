"""The discrete Poisson operator, the methods that solve it, and their derivatives."""
