"""Too little exposure, and the exposure that a truth should have."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearway_models.colour import lifted, luma
from clearway_models.simulation.arithmetic import power
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import Underexposure
from clearway_models.simulation.shapes import box

WELL_EXPOSED = 0.42
MOST_GAIN = 6.0


def brightness(image: Tensor) -> Tensor:
    return luma(image[:, :, ::4, ::4]).mean((2, 3), keepdim=True)


def exposed_to(image: Tensor, level: Tensor | float, weights: Tensor | None = None) -> Tensor:
    """`image`, lifted until its mean under `weights` is `level`. It is never made darker."""
    tones = luma(image[:, :, ::4, ::4])
    share = torch.ones_like(tones) if weights is None else weights[:, :, ::4, ::4] + 1e-4
    share = share / share.sum((2, 3), keepdim=True)
    gain = torch.ones_like(tones[:, :, :1, :1])
    wanted = (gain * level).logit(0.01)
    for _ in range(3):
        reached = (lifted(tones, gain) * share).sum((2, 3), keepdim=True)
        gain = (gain * (wanted - reached.logit(0.01)).exp()).clamp(1, MOST_GAIN)
    return lifted(image, gain).clamp_(max=1)


def _srgb(linear: Tensor) -> Tensor:
    return torch.where(linear < 0.0031308, 12.92 * linear, 1.055 * power(linear, 1 / 2.4) - 0.055)


def underexpose(
    images: Sequence[Tensor], exposure: Tensor, settings: Underexposure, draws: Draws
) -> tuple[Tensor, Tensor]:
    """The first image well exposed, and with `exposure` times that light."""
    # A window is far brighter than white, so it stays bright when all else is dark. Even a good
    # exposure gives way to it a little.
    lit = draws.chance(settings.window_share)
    clear = power(exposed_to(images[0], WELL_EXPOSED), torch.where(lit, 1.35, 1.05))
    corner, size = draws.uniform((-0.1, 0.9), 2), draws.uniform((0.05, 0.35), 2)
    pane = box(clear, *corner.split(1, 1), *size.split(1, 1))
    clear = torch.lerp(clear, clear * 0.1 + 0.9, pane * (lit & draws.chance(0.5)))
    windows = ((luma(clear) - 0.88) * 10).clamp(0, 1) * lit
    windows = windows * draws.smooth_field(3, *clear.shape[2:]).add(0.5).clamp(0, 1)
    light = exposure * draws.tint(settings.cast) + windows * draws.log_uniform((0.05, 1))
    linear = (power(clear, RESPONSE) * light).clamp_(max=1)
    # Cameras differ in the toe of their response, which decides how deep shadows look.
    toeless = draws.uniform((-0.5, 0.7)).relu()
    return clear, torch.lerp(_srgb(linear), power(linear, 1 / RESPONSE), toeless).clamp_(0, 1)
