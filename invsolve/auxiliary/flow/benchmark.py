"""What `compare` times: the loss and its gradient, against the networks' width."""

from invsolve.auxiliary.compare import network_workload
from invsolve.auxiliary.flow import Options
from invsolve.auxiliary.flow.data import draw_flow

WORKLOAD = network_workload(
    "n (the networks' width)", (5, 20, 80, 320), lambda n, rng, dtype: draw_flow(Options(width=n, dtype=dtype), rng)
)
