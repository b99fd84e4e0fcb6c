"""From any forward model, its data and a prior to an estimate with its uncertainty. It imports no equation."""
