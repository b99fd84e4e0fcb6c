"""Estimation in data space: Gauss–Newton, the marginal likelihood, uncertainty and design."""
