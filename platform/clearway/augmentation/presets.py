"""The plain kinds of bad weather, each as settings of the simulation for a range of amounts."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clearway_models.simulation.depth import FAR, NEAR, SKY, SKY_FADE
from clearway_models.simulation.fog import OPAQUE
from clearway_models.simulation.settings import Synthesis

Ends = tuple[float, float]
Stages = dict[str, dict[str, Any]]

FADE = 0.15  # The thinnest fog still dims a picture, so amounts below this fade to nothing.
SKY_VEIL = 2.5  # The optical depth that fog of amount 1 adds before the sky.


def _ramp(amount: Ends, least: float, most: float) -> list[float]:
    """A setting's range. It goes from `least` at amount 0 to `most` at 1, by equal factors."""
    return sorted(least * (most / least) ** end for end in amount)


def _haze(amount: Ends) -> Stages:
    return {"haze": {"scattering": [0.35 * end for end in amount], "airlight": (0.7, 1)}}


def _fog(amount: Ends) -> Stages:
    airlight = (0.6, 0.95)
    return {
        "ground_fog": {"share": 1, "density": _ramp(amount, 0.06, 1.2), "airlight": airlight},
        # For views whose ground does not recede upward, as from the air.
        "haze": {"scattering": _ramp(amount, 0.08, 0.7), "airlight": airlight},
    }


def _sensor(amount: Ends) -> dict[str, Any]:
    return {"shot": _ramp(amount, 0.002, 0.012), "read": _ramp(amount, 0.0001, 0.0005)}


def _low_light(amount: Ends) -> Stages:
    # `underexposure` would first expose a dark photo well, and so could brighten it.
    curve = {"alpha": (1, 1), "beta": _ramp(amount, 1, 0.18), "gamma": _ramp(amount, 1, 1.6)}
    haze = {"scattering": (0, 0), "airlight": (0, 0)}
    return {"darkening": curve, "haze": haze, "noise": _sensor(amount)}


def _night(amount: Ends) -> Stages:
    light = {"ambient": _ramp(amount, 0.3, 0.006), "airlight": (0.08, 0.22), "glow": (0, 0.3)}
    return {
        "night": {"share": 1, **light},
        "haze": {"airlight": (0, 0)},
        "weather": {"thickness": _ramp(amount, 0.08, 0.6)},
        "noise": _sensor(amount),
    }


PRESETS: dict[str, Callable[[Ends], Stages]] = {
    "haze": _haze,
    "fog": _fog,
    "low-light": _low_light,
    "night": _night,
}


class Preset(NamedTuple):
    settings: Synthesis
    farthest: float = FAR  # Depth is cut off here. At NEAR, none is needed.
    strength: float = 1.0  # The share of the change that is kept.
    coarse: bool = False  # Whether the quicker depth prior will do. Its rim shows on a dark sky.


def preset(kind: str, amount: Ends) -> Preset:
    nothing = {"darkening": {"share": 0}, "noise": {"share": 0}}
    settings = Synthesis.model_validate(nothing | PRESETS[kind](amount))
    # Ground fog blanks the sky, and with it whatever was taken for sky. Here it only thickens.
    veiled = SKY + SKY_FADE * SKY_VEIL / OPAQUE * sum(amount) / 2
    farthest = {"fog": veiled, "low-light": NEAR}.get(kind, FAR)
    return Preset(settings, farthest, min(1, amount[1] / FADE), coarse=kind != "night")
