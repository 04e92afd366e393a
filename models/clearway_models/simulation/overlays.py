"""What a camera or recorder draws over the picture. Every image of a sample gets the same."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.draws import Draws
from clearway_models.simulation.shapes import box, places

LETTERS = 48
GLYPH = (7, 4)  # Dots down and across, with the gaps between letters.
STUDIO_BLACK = 16 / 255  # What black becomes when video's limited range is misread.


def _painted(images: Sequence[Tensor], *layers: tuple[Tensor, Tensor]) -> list[Tensor]:
    """Each layer is a colour and its opacity."""
    for colour, opacity in layers:
        images = [torch.lerp(image, colour, opacity) for image in images]
    return list(images)


def _colour(draws: Draws, black: float, white: float) -> Tensor:
    """Black or white with these chances, and otherwise a grey or any colour."""
    which, any_colour = draws.uniform(), draws.uniform((-0.6, 1.6), 3).clamp(0, 1)
    other = torch.where(draws.chance(0.5), any_colour, draws.uniform())
    dark = STUDIO_BLACK * draws.chance(0.2)
    return torch.where(which < black, dark, torch.where(which > 1 - white, 1.0, other))


def _near_an_edge(extent: Tensor, draws: Draws) -> Tensor:
    """Where something of this extent starts: mostly at either margin, sometimes anywhere."""
    margin = draws.uniform((-0.02, 0.07)).relu()
    start = torch.where(draws.chance(0.5), margin, 1 - extent - margin)
    return torch.where(draws.chance(0.12), draws.uniform() * (1 - extent), start)


def _lettering(image: Tensor, top: Tensor, left: Tensor, height: Tensor, draws: Draws) -> Tensor:
    """A line of random dot-matrix letters. Networks need their look, not their meaning."""
    rows, columns = GLYPH
    dots = draws.white_noise(rows - 2, LETTERS * (columns - 1)) > -0.2
    letters = dots.view(-1, 1, rows - 2, LETTERS, columns - 1)
    letters = letters & (draws.uniform(count=LETTERS) > 0.12).view(-1, 1, 1, LETTERS, 1)
    sheet = F.pad(letters.float(), [1, 0, 0, 0, 1, 1]).flatten(3)
    down, across = places(image)
    length = height * image.shape[2] / image.shape[3] * LETTERS * columns / rows
    grid = torch.broadcast_tensors((across - left) / length, (down - top) / height)
    ink = F.grid_sample(sheet, torch.stack(grid, -1)[:, 0] * 2 - 1, align_corners=False)
    return (2 * ink - 0.4).clamp_(0, 1)


def caption(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    """Text that is bare, outlined, on a box or on a banner across the picture."""
    image = images[0]
    height, width = draws.log_uniform((0.025, 0.1)), draws.uniform((0.15, 0.7))
    top, left = _near_an_edge(height, draws), _near_an_edge(width, draws)
    area = box(image, top, left, height, width)
    ink, colour = _lettering(image, top, left, height, draws) * area, _colour(draws, 0.15, 0.7)
    style, solid = draws.uniform(), draws.uniform((0.4, 2)).clamp(max=1)
    behind = torch.where(style < 0.5, area, box(image, top, 0 * left, height, 1 + 0 * width))
    behind = torch.where(style < 0.7, behind * solid, F.max_pool2d(ink, 3, 1, 1) * (style < 0.87))
    contrary = (colour.mean(1, keepdim=True) < 0.3).float()
    return _painted(images, (contrary, behind), (colour, ink))


def logo(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    height, width = draws.uniform((0.05, 0.18), 2).split(1, 1)
    area = box(images[0], _near_an_edge(height, draws), _near_an_edge(width, draws), height, width)
    area = area * draws.uniform((0.5, 2)).clamp(max=1)
    emblem = (8 * draws.smooth_field(24, *area.shape[2:])).clamp(0, 1)
    ground = _colour(draws, 0.3, 0.2), area * draws.chance(0.6)
    return _painted(images, ground, (_colour(draws, 0.1, 0.4), area * emblem))


def privacy_mask(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    top, left = draws.uniform((-0.05, 0.9), 2).split(1, 1)
    area = box(images[0], top, left, *draws.uniform((0.05, 0.35), 2).split(1, 1))
    return _painted(images, (_colour(draws, 0.6, 0.05), area))


def bars(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    """Above and below, at the sides, or all round."""
    layout, thickness = draws.uniform(), draws.uniform((0.01, 0.22), 2)
    top, left = thickness[:, :1] * (layout < 0.68), thickness[:, 1:] * (layout > 0.6)
    picture = box(images[0], top, left, 1 - 2 * top, 1 - 2 * left)
    return _painted(images, (_colour(draws, 0.88, 0.04), 1 - picture))
