"""What an Optax optimiser needs of a model."""

from typing import Any, Protocol, Self, runtime_checkable

from jaxtyping import Array, Float

Parameters = Any  # a pytree of arrays
Report = dict[str, Any]


class Model(Protocol):
    """A model is a pytree whose leaves are its data, so one compiled step serves any data of that shape."""

    def start(self) -> Parameters:
        """Where a fit begins."""

    def loss(self, parameters: Parameters) -> tuple[Float[Array, ""], Report]:
        """The value to minimise, NaN where it cannot be trusted, and a report of the evaluation.

        The report holds what a result stores, such as the predicted data. Taking it from the same
        evaluation saves compiling the model a second time.
        """


@runtime_checkable
class AdaptiveModel(Model, Protocol):
    """A model whose loss changes as the fit goes on. It can only be trained without a line search."""

    def adapted(self, parameters: Parameters, report: Report, step: Array) -> Self:
        """The model for the step after this one, with the same shapes. It is called inside the compiled loop."""
