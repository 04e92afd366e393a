"""Loss terms. They take fp32 images, since half precision overflows in their sums."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.colour import luma
from clearway_models.pretrained import pretrained_state

WELL_EXPOSED = 0.6
EXPOSURE_PATCH = 16
FLAT = 1 / 255
MS_SSIM_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def gradient_loss(image: Tensor, truth: Tensor) -> Tensor:
    """mean |dx(image) - dx(truth)| + mean |dy(image) - dy(truth)|"""
    error = image - truth
    across, down = error[..., 1:] - error[..., :-1], error[..., 1:, :] - error[..., :-1, :]
    return across.abs().mean() + down.abs().mean()


def forgiving_overshoot(image: Tensor, truth: Tensor) -> Tensor:
    """Blacker than black is no error, since results are clamped. Bars and captions rely on it."""
    beyond = ((image < 0) & (truth <= 0)) | ((image > 1) & (truth >= 1))
    return torch.where(beyond, truth, image)


def flat_loss(image: Tensor, truth: Tensor) -> Tensor:
    """L1 of the error's middle frequencies where the truth is smooth, as mottling shows there."""

    def band(planes: Tensor) -> Tensor:
        small = F.avg_pool2d(planes, 2)
        return (F.avg_pool2d(small, 5, 1) - small[:, :, 2:-2, 2:-2]).abs().mean(1, keepdim=True)

    return ((-band(truth) / FLAT).exp() * band(image - truth)).mean()


def exposure_loss(image: Tensor) -> Tensor:
    """The mean distance of 16x16 patch means from 0.6."""
    return (F.avg_pool2d(image.mean(1, keepdim=True), EXPOSURE_PATCH) - WELL_EXPOSED).abs().mean()


def pixel_loss(image: Tensor, truth: Tensor) -> Tensor:
    """L1 + L2"""
    return F.l1_loss(image, truth) + F.mse_loss(image, truth)


def log_error_loss(image: Tensor, truth: Tensor) -> Tensor:
    """mean log(1 + MSE / 0.001) over images. As in a mean PSNR, hopeless ones do not dominate."""
    return ((image - truth).square().mean((1, 2, 3)) / 1e-3).log1p().mean()


def _blurred(planes: Tensor, radius: int) -> Tensor:
    """A Gaussian filter (sigma 1.5) without padding."""

    def band(size: int) -> Tensor:
        index = torch.arange(size, device=planes.device)
        offsets = index[radius : size - radius, None] - index
        return (-(offsets**2) / 4.5).masked_fill(offsets.abs() > radius, -torch.inf).softmax(1)

    return band(planes.shape[2]) @ (planes @ band(planes.shape[3]).T)


def _similarity(image: Tensor, truth: Tensor, radius: int, with_means: bool) -> Tensor:
    planes = torch.cat([image, truth, image**2 + truth**2, image * truth], 1)
    one, other, squares, product = _blurred(planes, radius).chunk(4, 1)
    power, shared = one**2 + other**2, one * other
    similarity = (2 * (product - shared) + 0.03**2) / (squares - power + 0.03**2)
    return similarity * (2 * shared + 0.01**2) / (power + 0.01**2) if with_means else similarity


def ms_ssim_loss(image: Tensor, truth: Tensor) -> Tensor:
    """1 - MS-SSIM. Five scales of an 11-pixel window need over 160 pixels; less narrows it.

    The libraries' versions wait for the host, so a CUDA graph cannot hold them.
    """
    radius, logs = min(5, (min(image.shape[2:]) // 16 - 1) // 2), []
    with torch.autocast(image.device.type, enabled=False):
        for scale, weight in enumerate(MS_SSIM_WEIGHTS):
            if scale:
                image, truth = F.avg_pool2d(image, 2), F.avg_pool2d(truth, 2)
            similarity = _similarity(image, truth, radius, scale == len(MS_SSIM_WEIGHTS) - 1)
            # Anticorrelated images have negative terms, whose powers would be NaN.
            logs.append(weight * similarity.mean((2, 3)).clamp(min=1e-4).log())
    return 1 - torch.stack(logs).sum(0).exp().mean()


def ssim_loss(image: Tensor, truth: Tensor) -> Tensor:
    """1 - SSIM of brightness."""
    with torch.autocast(image.device.type, enabled=False):
        return 1 - _similarity(luma(image), luma(truth), 5, with_means=True).mean()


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
                # Indexed as the memory lies, or the gradient would be transposed.
                error = (image - truth).permute(0, 2, 3, 1)
                distances.append(error.abs().sum().float() / error.numel())
        return torch.stack(distances).mean()
