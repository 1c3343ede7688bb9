"""The gradient step of the deep learner: the only module that needs JAX and optax."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from noma_host.urllc.learning.network import matrices

_ADAM = optax.scale_by_adam()


def start(weights: Any, shapes: list[tuple[int, int]]) -> Any:
    """Return the state of a fit that begins at some flat weights."""
    layers = [jnp.asarray(matrix) for matrix in matrices(weights, shapes)]
    return layers, _ADAM.init(layers)


def values(layers: Any, inputs: Any) -> Any:
    """Return [state, action]."""
    for matrix in layers[:-1]:
        inputs = jax.nn.relu(inputs @ matrix[:-1] + matrix[-1])
    return inputs @ layers[-1][:-1] + layers[-1][-1]


@partial(jax.jit, donate_argnums=0)
def step(fit: Any, rate: Any, inputs: Any, pairs: Any, returns: Any) -> tuple[Any, Any, Any]:
    """Take an Adam step on the mean squared error. Return the fit, its flat weights and the loss.

    Each of `pairs` is a place in the flattened [state, action] values of `inputs`.
    """

    def loss_of(layers: Any) -> Any:
        return jnp.mean(jnp.square(values(layers, inputs).ravel()[pairs] - returns))

    layers, moments = fit
    loss, gradients = jax.value_and_grad(loss_of)(layers)
    changes, moments = _ADAM.update(gradients, moments)
    layers = [matrix - rate * change for matrix, change in zip(layers, changes, strict=True)]
    return (layers, moments), jnp.concatenate([matrix.ravel() for matrix in layers]), loss
