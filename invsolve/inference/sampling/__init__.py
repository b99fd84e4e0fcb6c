"""The exact posterior, by BlackJAX's No-U-Turn sampler in the coordinates of the Laplace approximation."""
