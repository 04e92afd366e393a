"""Loss terms. They take fp32 images, since half precision overflows in their sums."""

import warnings

import pytorch_msssim
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.pretrained import pretrained_state

WELL_EXPOSED = 0.6
EXPOSURE_PATCH = 16


def gradient_loss(image: Tensor, truth: Tensor) -> Tensor:
    """mean |dx(image) - dx(truth)| + mean |dy(image) - dy(truth)|"""
    error = image - truth
    across, down = error[..., 1:] - error[..., :-1], error[..., 1:, :] - error[..., :-1, :]
    return across.abs().mean() + down.abs().mean()


def exposure_loss(image: Tensor) -> Tensor:
    """The mean distance of 16x16 patch means from 0.6."""
    return (F.avg_pool2d(image.mean(1, keepdim=True), EXPOSURE_PATCH) - WELL_EXPOSED).abs().mean()


def pixel_loss(image: Tensor, truth: Tensor) -> Tensor:
    """L1 + L2"""
    return F.l1_loss(image, truth) + F.mse_loss(image, truth)


def log_error_loss(image: Tensor, truth: Tensor) -> Tensor:
    """mean log(1 + MSE / 0.001) over images. As in a mean PSNR, hopeless ones do not dominate."""
    return ((image - truth).square().mean((1, 2, 3)) / 1e-3).log1p().mean()


class MsSsimLoss(nn.Module):
    """1 - MS-SSIM. Five scales of an 11-pixel window need over 160 pixels; less narrows it."""

    scales: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Constants stay on the device, since a CUDA graph cannot copy them there at each step.
        scales = torch.tensor([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
        self.register_buffer("scales", scales, persistent=False)
        warnings.filterwarnings("ignore", "To copy construct", module="pytorch_msssim")

    def forward(self, image: Tensor, truth: Tensor) -> Tensor:
        radius = min(5, (min(image.shape[2:]) - 1) // 32)
        offsets = torch.arange(-radius, radius + 1, device=image.device)
        window = (-(offsets**2) / (2 * 1.5**2)).softmax(0).repeat(3, 1, 1, 1)
        planar = image.contiguous(), truth.contiguous()  # Its filters run per channel.
        with torch.autocast(image.device.type, enabled=False):
            return 1 - pytorch_msssim.ms_ssim(*planar, 1, win=window, weights=self.scales)


def frequency_targets(image: Tensor) -> list[Tensor]:
    """The low and high frequencies, split at radius H/4, scaled to [0, 1], at quarter size."""
    height, width = image.shape[2:]
    rows = torch.fft.fftfreq(height, 1 / height, device=image.device)[:, None]
    columns = torch.fft.rfftfreq(width, 1 / width, device=image.device)
    disc = rows**2 + columns**2 <= (height / 4) ** 2
    low = torch.fft.irfft2(torch.fft.rfft2(image) * disc, (height, width))
    targets = []
    for band in (low.abs(), (image - low).abs()):
        floor, peak = band.amin((2, 3), keepdim=True), band.amax((2, 3), keepdim=True)
        scaled = (band - floor) / (peak - floor).clamp(min=1e-3)  # A flat band stays near zero.
        targets.append(F.max_pool2d(F.max_pool2d(scaled, 3, 2, 1), 3, 2, 1))
    return targets


class PerceptualLoss(nn.Module):
    """The mean of the L1 distances at VGG-16's relu1_2, relu2_2 and relu3_3."""

    MODEL = "vgg16.tv_in1k"
    TAPS = (3, 8, 15)

    def __init__(self) -> None:
        from torchvision.models.vgg import make_layers  # Slow to import.

        super().__init__()
        self.features = make_layers([64, 64, "M", 128, 128, "M", 256, 256, 256])
        self.requires_grad_(False)

    def load_pretrained(self) -> None:
        self.load_state_dict(pretrained_state(self.MODEL, self))

    def forward(self, image: Tensor, truth: Tensor) -> Tensor:
        distances = []
        for index, layer in enumerate(self.features):
            image, truth = layer(image), layer(truth)
            if index in self.TAPS:
                distances.append(F.l1_loss(image, truth).float())
        return torch.stack(distances).mean()
