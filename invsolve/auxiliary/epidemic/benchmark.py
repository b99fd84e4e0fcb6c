"""What `compare` times: the loss and its gradient, against the number of states."""

from invsolve.auxiliary.compare import network_workload
from invsolve.auxiliary.epidemic.model import draw_epidemic

WORKLOAD = network_workload("n (states)", (25, 250, 2500, 25_000, 250_000), draw_epidemic)
