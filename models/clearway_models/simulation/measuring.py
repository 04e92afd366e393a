"""Measures the air of a fixed view from foggy frames and a clear one (Narasimhan and Nayar)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.depth import FAR, NEAR, sky_mask
from clearway_models.simulation.shapes import places

STEPS = 250
HORIZON = 5.6  # Where the ground ends on the scale of depth.
FARTHEST = 60.0  # The sky's distance, in multiples of the nearest ground's.


class Air(NamedTuple):
    depth: Tensor  # (1, 1, H, W), on Clearway's scale.
    transmission: Tensor  # (N, 1, H, W), of each foggy frame.
    airlight: Tensor  # (N, 3, H, W)


def _steps(planes: Tensor) -> Tensor:
    """Each pixel's difference from its neighbours below and to the right."""
    corner = planes[..., :-1, :-1]
    return torch.stack([planes[..., 1:, :-1] - corner, planes[..., :-1, 1:] - corner])


def measure_air(foggy: Tensor, clear: Tensor, guess: Tensor) -> Air:
    """Fits foggy = exposure * clear * t + airlight * (1 - t), with t = exp(-density * distance).

    The frames share one distance for each pixel, and each has its own exposure, and a smooth
    density and airlight. The `guess` of depth decides where the scene has the fog's own colour.
    Thumbnails are enough.
    """
    count, size = len(foggy), foggy.shape[2:]
    nearness = ((HORIZON - guess) / (HORIZON - NEAR)).clamp(1 / FARTHEST, 1)
    start = -nearness.log()
    down, across = torch.broadcast_tensors(*(each - 0.5 for each in places(clear)))
    slopes = torch.stack([down, across])
    smooth = (-20 * _steps(clear).abs().mean(2, keepdim=True)).exp()

    coarse = torch.zeros(1, 1, size[0] // 6 + 1, size[1] // 12 + 1)
    fine, density = torch.zeros_like(start), torch.full((count, 1, 1, 1), -1.5)
    patches, exposure = torch.zeros(count, 1, 6, 4), torch.zeros(count, 3, 1, 1)
    colour = foggy.flatten(2).quantile(0.7, 2)[..., None, None].clamp(min=0.01).log()
    shading = torch.zeros(count, 3, len(slopes))
    glow = torch.zeros(count, 1, 10, 4)
    unknowns = [coarse, fine, density, patches, exposure, colour, shading, glow]
    optimizer = torch.optim.Adam([each.requires_grad_() for each in unknowns], 0.05, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        distance = start + F.interpolate(coarse, size, mode="bilinear") + fine
        thickness = distance + density + F.interpolate(patches, size, mode="bilinear")
        through = (-thickness.clamp(max=3).exp()).exp()
        airlight = colour + torch.einsum("nck,khw->nchw", shading, slopes) / 4
        airlight = (airlight + F.interpolate(glow, size, mode="bilinear") / 4).exp()
        error = torch.lerp(airlight, clear * exposure.exp(), through) - foggy
        misfit = error.abs().mean() + 4 * _steps(error).abs().mean()
        oddness = (
            0.03 * ((0.3 + smooth) * _steps(distance).abs()).mean()
            + 0.002 * glow.square().mean()
            + 0.001 * (distance - start).abs().mean()
            + 0.004 * patches.square().mean()
            + 0.01 * exposure.square().mean()
            + 0.1 * exposure.var(1).mean()
        )
        optimizer.zero_grad()
        (misfit + oddness).backward()
        optimizer.step()
        schedule.step()

    distance = distance.detach()
    nearness = (distance.quantile(0.05) - distance).exp().clamp(max=1)
    depth = HORIZON - (HORIZON - NEAR) * nearness
    pale = clear.mean(1, keepdim=True) > 0.9 * airlight.detach().mean((0, 1), keepdim=True)
    sky = torch.maximum(sky_mask(guess), pale) * (nearness < 0.2)
    return Air(depth + (FAR - depth) * sky, through.detach() * (1 - sky), airlight.detach())
