"""The priors: Gaussian covariances, and the penalties that are not quadratic."""
