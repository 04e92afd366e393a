"""Clearway makes hazy, dark photos and video clear, and trains the models that do so."""

from typing import TYPE_CHECKING

from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from os import PathLike

    import numpy as np

    from clearway.augmentation.simulator import Simulator
    from clearway.restoration.conditions import Conditions
    from clearway.restoration.restorer import Restorer

__all__ = ["ClearwayError", "conditions", "load", "simulator"]
__version__ = "0.1.0"


def conditions(picture: "np.ndarray") -> "Conditions":
    """The `fog` and the `darkness` of a picture, each from 0 to 1."""
    from clearway.restoration.conditions import measure_conditions

    return measure_conditions(picture)


def load(
    model: str = "default", device: str | None = None, *, network: str | None = None
) -> "Restorer":
    """Load `default`, a classical baseline, a weights file or URI, or a `models:/` version.

    An ONNX export of Clearway's loads too, and so does a .yaml file that describes other weights.
    Weights of your own network need its import path as `network`: `package.module:Class`.
    """
    from clearway.registry.resolve import load_model  # Imports torch; `--help` must not.
    from clearway_models.networks import network_class

    if network:
        network_class(network)
    return load_model(model, device)


def simulator(
    kind: str | None = None,
    amount: float | tuple[float, float] | None = None,
    *,
    recipe: "str | PathLike[str] | None" = None,
    paste: bool = False,
) -> "Simulator":
    """A function that puts pictures in `fog`, `haze`, `low-light` or `night`, and its transforms.

    `amount` runs from 0 to 1, and a pair is a range to draw from. A `recipe` gives its own mix
    instead. Only `paste` lets the simulation put lamps, objects, dirt or captions in the picture.
    """
    from clearway.augmentation.simulator import Simulator

    return Simulator(kind, amount, recipe=recipe, paste=paste)
