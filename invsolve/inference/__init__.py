"""From a model and its data to an estimate: priors, weights and the Optax loop."""
