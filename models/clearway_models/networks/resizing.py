"""Bilinear resizing as a matrix, for what `interpolate` cannot do or does slowly."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def bilinear_weights(centres: Tensor, knots: int) -> Tensor:
    """(len(centres), knots): how to mix a row of values at places from 0 to 1 along it."""
    places = (centres * knots - 0.5).clamp(0, knots - 1)
    return (1 - (places[:, None] - torch.arange(knots, device=centres.device)).abs()).relu()


def thumbnail(image: Tensor, side: int) -> Tensor:
    """An antialiased square copy."""
    if not torch.compiler.is_exporting():
        return F.interpolate(image, side, mode="bilinear", antialias=True)

    # The same sums. Runtimes ignore or refuse the `antialias` of ONNX's Resize.
    def weights(length: int) -> Tensor:
        places = torch.arange(length).float() + 0.5
        scale = (places.max() + 0.5) / side  # As a tensor, since `length` is free.
        centres = (torch.arange(side)[:, None] + 0.5) * scale
        tent = (1 - (places - centres).abs() / scale.clamp(min=1)).relu()
        return tent / tent.sum(1, keepdim=True)

    return weights(image.shape[2]) @ (image @ weights(image.shape[3]).T)


def doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2, mode="bilinear")


def convolve_doubled(layer: nn.Conv2d, features: Tensor) -> Tensor:
    """`layer(doubled(features))` for a padded 3x3 layer, without storing the doubled features.

    Both are linear, so each of the four outputs of a pixel is a 3x3 convolution of the small map.
    """
    mix = bilinear_weights((torch.arange(4, device=features.device) + 1.5) / 6, 3).to(layer.weight)
    phases = torch.stack([mix[:3], mix[1:]])
    kernels = torch.einsum("oiyx,pya,qxb->pqoiab", layer.weight, phases, phases).flatten(0, 2)
    cells = F.conv2d(features, kernels, layer.get_parameter("bias").repeat(4), padding=1)
    pixels = cells.unflatten(1, (2, 2, -1)).permute(0, 4, 1, 5, 2, 3)  # Channels last.
    result = pixels.flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)
    # Doubling repeats the edge where the layer pads with zeros, so the rim is done literally.
    for edge in (slice(None, 2), slice(-2, None)):
        result[:, :, edge] = layer(doubled(features[:, :, edge]))[:, :, edge]
        result[..., edge] = layer(doubled(features[..., edge]))[..., edge]
    return result
