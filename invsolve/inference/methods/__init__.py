"""The steps that the loop takes: Gauss–Newton, and the Optax optimisers with their preconditioners."""
