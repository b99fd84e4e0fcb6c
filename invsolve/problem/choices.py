"""The values that options take. The first of each is the default."""

SOLVERS = ("red-black", "jacobi", "lexicographic")
BACKENDS = ("auto", "jax", "fused")
DEVICES = ("auto", "cpu", "gpu")
DTYPES = ("float64", "float32")
UNKNOWNS = ("source", "coefficient")
OPTIMIZERS = ("lbfgs", "adam", "sgd")
POISSON_OPTIMIZERS = (*OPTIMIZERS, "gauss-newton")
GENERATORS = ("bumps", "random", "inclusions")
POISSON = "poisson"  # the default model; the others are found in auxiliary/
PRIORS = ("matern", "independent", "smooth", "tv", "uniform")
LOSSES = ("squared", "huber")
