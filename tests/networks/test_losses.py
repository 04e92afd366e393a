import numpy as np
import pytest
import pytorch_msssim
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from clearway.config.recipes import load_config
from clearway_models import metrics
from clearway_models.networks import build_network
from clearway_models.objectives import OBJECTIVES, losses
from support import scene


def batch(*pictures):
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255


def test_metrics_agree_with_scikit_image_for_each_image():
    truths = [scene(0), scene(1)]
    noise = np.random.default_rng(0).normal(size=truths[0].shape)
    noisy = [
        (t + s * noise).clip(0, 255).astype(np.uint8) for t, s in zip(truths, (4, 30), strict=True)
    ]
    gaussian = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    pairs = list(zip(truths, noisy, strict=True))
    assert metrics.psnr(batch(*noisy), batch(*truths)).tolist() == pytest.approx(
        [peak_signal_noise_ratio(*pair) for pair in pairs], abs=1e-3
    )
    assert metrics.ssim(batch(*noisy), batch(*truths)).tolist() == pytest.approx(
        [structural_similarity(*pair, **gaussian) for pair in pairs], abs=1e-4
    )


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 30), (10, 12)])
def test_identical_pictures_of_any_size_score_the_most(size):
    image = torch.rand(1, 3, *size)
    assert metrics.psnr(image, image).item() == 100
    assert metrics.ssim(image, image).item() == pytest.approx(1)


def test_pixel_and_gradient_terms():
    image, truth = torch.tensor([[[[0.0, 0.4], [0.2, 0.2]]]]), torch.zeros(1, 1, 2, 2)
    assert losses.pixel_loss(image, truth).item() == pytest.approx(0.2 + 0.24 / 4)
    assert losses.gradient_loss(image, truth).item() == pytest.approx(0.4 / 2 + 0.4 / 2)


def test_exposure_is_the_distance_of_patch_means_from_six_tenths():
    image = torch.full((1, 3, 16, 32), 0.1)
    image[..., :8] = 1.0  # The left patch has a mean of 0.55.
    assert losses.exposure_loss(image).item() == pytest.approx((0.05 + 0.5) / 2, abs=1e-5)


def test_frequency_targets_match_a_shifted_fft():
    image = batch(scene(2, 32, 32))
    spectrum = np.fft.fftshift(np.fft.fft2(image.numpy()), (2, 3))
    disc = np.hypot(*np.mgrid[-16:16, -16:16]) <= 8
    for target, mask in zip(losses.frequency_targets(image), (disc, ~disc), strict=True):
        band = np.abs(np.fft.ifft2(np.fft.ifftshift(spectrum * mask, (2, 3))))
        band = (band - band.min((2, 3), keepdims=True)) / np.ptp(band, (2, 3), keepdims=True)
        assert target.shape == (1, 3, 8, 8)
        # Two 3x3 poolings of stride 2 see the 7x7 pixels around four times the position.
        np.testing.assert_allclose(target[..., 3, 5], band[..., 9:16, 17:24].max((2, 3)), atol=1e-4)
    assert all(band.max() < 1e-3 for band in losses.frequency_targets(torch.full_like(image, 0.4)))


def test_ms_ssim_is_the_librarys_and_survives_anticorrelation():
    truth, other = batch(scene(0, 176, 176)), batch(scene(1, 176, 176))
    near = 0.8 * truth + 0.2 * other
    expected = 1 - pytorch_msssim.ms_ssim(near, truth, data_range=1)
    torch.testing.assert_close(losses.ms_ssim_loss(near, truth), expected, atol=1e-4, rtol=0)
    opposite = (1 - truth[..., :36, :36]).requires_grad_()
    losses.ms_ssim_loss(opposite, truth[..., :36, :36]).backward()
    assert opposite.grad.isfinite().all()


def test_the_joint_stage_is_equation_eight_with_a_fusion_term():
    torch.manual_seed(0)
    objective = OBJECTIVES["cross-consistency"](build_network("cross-consistency"), {})
    objective.enter(1)
    images = {name: torch.rand(2, 3, 32, 32) for name in objective.IMAGES}
    dehaze, enhance, dark = objective.network.dehaze, objective.network.enhance, images["low_hazy"]

    def dehazing(image, truth):
        return losses.pixel_loss(image, images[truth]) + losses.gradient_loss(image, images[truth])

    def enhancing(image, truth):
        return losses.pixel_loss(image, images[truth]) + losses.exposure_loss(image)

    one, other = dehaze(enhance(dark)), enhance(dehaze(dark))
    expected = (
        0.2 * (enhancing(enhance(dark), "hazy") + dehazing(dehaze(dark), "low"))
        + 2 * (dehazing(one, "clear") + enhancing(other, "clear"))
        + 5 * (one - other).abs().mean()
        + 5 * dehazing(objective.network(dark), "clear")
    )
    torch.testing.assert_close(objective(images)[0], expected)


def test_generator_and_discriminator_each_learn_from_their_own_loss_alone():
    torch.manual_seed(0)
    objective = OBJECTIVES["dadfnet"](build_network("dadfnet"), {})
    total, terms = objective({name: torch.rand(2, 3, 40, 40) for name in objective.IMAGES})
    generating = (
        terms["smooth_l1"] + 0.5 * terms["frequency"] + 0.5 * terms["ms_ssim"]
        + 0.01 * terms["perceptual"] + 0.0005 * terms["adversarial"]
    )  # fmt: skip
    sides = {objective.network: generating, objective.discriminator: terms["discriminator"]}
    for module, own in sides.items():
        learners = list(module.parameters())
        together, alone = (
            torch.autograd.grad(x, learners, retain_graph=True) for x in (total, own)
        )
        torch.testing.assert_close(together, alone)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_step_never_asks_the_host_so_a_cuda_graph_can_hold_it(name):
    objective = OBJECTIVES[name](build_network(load_config(name).network.name), {})
    images = {role: torch.rand(2, 3, 64, 64) for role in (*objective.IMAGES, "whole")}
    images["place"] = torch.full((2, 4, 1, 1), 0.5)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        for stage in range(len(objective.stages())):
            objective.enter(stage)
            objective(images)[0].backward()
    # Kernels for the CPU read scalars as they please; only the callers above them matter.
    callers = {
        event.cpu_parent.name if event.cpu_parent else "python"
        for event in profile.events()
        if event.name in ("aten::item", "aten::nonzero", "aten::lift_fresh")
    }
    assert all(caller.startswith("aten::") and "nonzero" not in caller for caller in callers), (
        callers
    )
