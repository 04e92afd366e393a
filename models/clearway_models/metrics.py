"""Scores for each image of an (N, C, H, W) batch in [0, 1], by default rounded to 8 bits."""

import pytorch_msssim
import torch
from torch import Tensor

SSIM_WINDOW, STRIP_ROWS = 11, 256
IDENTICAL_PSNR = 100.0  # Finite, so that one perfect image does not make a mean infinite.


def quantize(images: Tensor) -> Tensor:
    """Clamp and round to the 256 levels that an 8-bit file holds."""
    return (images.float().clamp(0, 1) * 255).round() / 255


def psnr(images: Tensor, truth: Tensor, rounded: bool = True) -> Tensor:
    error = quantize(images) - quantize(truth) if rounded else images - truth
    error = error.square().mean((1, 2, 3))
    return (-10 * torch.log10(error)).clamp(max=IDENTICAL_PSNR)


def ssim(images: Tensor, truth: Tensor, rounded: bool = True) -> Tensor:
    """SSIM under an 11x11 Gaussian window (sigma 1.5), narrowed for images smaller than that."""
    window = min(SSIM_WINDOW, (min(images.shape[-2:]) - 1) | 1)
    centres = images.shape[2] - window + 1  # The rows on which a whole window fits.
    total = torch.zeros(len(images))
    for top in range(0, centres, STRIP_ROWS):  # At 24 megapixels, the whole would take 5 GB.
        rows = slice(top, top + STRIP_ROWS + window - 1)
        pair = (each[:, :, rows] for each in (images, truth))
        # On the CPU, since a GPU's TF32 convolutions are too coarse for the variances.
        pair = ((quantize(each) if rounded else each).cpu() for each in pair)
        # The library drops an axis of length one; with a one-pixel window, doubling is harmless.
        pair = (each.repeat(1, 1, 2, 2) if window == 1 else each for each in pair)
        scores = pytorch_msssim.ssim(*pair, data_range=1, size_average=False, win_size=window)
        total += scores * min(STRIP_ROWS, centres - top)
    return (total / centres).to(images.device)
