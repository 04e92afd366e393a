import io

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from skimage import data
from torch.nn import functional as F

from clearway_models.colour import luma
from clearway_models.simulation import arithmetic, codecs, haze, light, sensor
from clearway_models.simulation.depth import FAR, NEAR, from_disparity, prior_depth
from clearway_models.simulation.draws import Draws
from support import scene


def value(number):
    return torch.full((1, 1, 1, 1), number)


def batch(rgb):
    return torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255


def test_darkening():
    # 0.6 * (0.9 * 0.5) ** 2 = 0.6 * 0.2025
    assert light.darken(value(0.5), value(0.9), value(0.6), value(2.0)) == pytest.approx(0.1215)


def test_haze():
    transmitted = haze.transmission(value(5.0), value(0.2))
    assert transmitted.item() == pytest.approx(0.3678794)
    # 0.2 / e + 0.9 * (1 - 1 / e)
    assert haze.add_haze(value(0.2), transmitted, value(0.9)).item() == pytest.approx(0.6424844)


def test_airlight_is_the_mean_of_the_brightest_thousandth():
    image = torch.full((1, 3, 40, 50), 0.1)
    image[0, :, 3, 4] = torch.tensor([0.9, 0.8, 0.7])
    image[0, :, 30, 9] = torch.tensor([0.7, 0.6, 0.9])
    image[0, :, 20, 20] = 0.5
    assert haze.brightest_colour(image).flatten().tolist() == pytest.approx([0.8, 0.7, 0.8])


@pytest.mark.parametrize("level", [0.3, 0.8])
def test_noise_variance_in_linear_light(level):
    normal = Draws(torch.tensor([1])).white_noise(256, 256)
    noisy = sensor.add_noise(torch.full((1, 3, 256, 256), level), value(0.02), value(0.002), normal)
    sensed = noisy[0, 0, ::2, ::2] ** 2.2  # Demosaicing leaves red sites as they were sensed.
    assert sensed.mean().item() == pytest.approx(level**2.2, rel=0.01)
    assert sensed.var().item() == pytest.approx(0.02**2 * level**2.2 + 0.002**2, rel=0.05)


def test_demosaic_matches_the_published_kernels():
    raw = np.random.default_rng(0).random((12, 14)).astype(np.float32)
    green = [[0, 0, -1, 0, 0], [0, 0, 2, 0, 0], [-1, 2, 4, 2, -1]]
    beside = [[0, 0, 0.5, 0, 0], [0, -1, 0, -1, 0], [-1, 4, 5, 4, -1]]
    across = [[0, 0, -1.5, 0, 0], [0, 2, 0, 2, 0], [-1.5, 0, 6, 0, -1.5]]
    green, beside, across = (np.array(top + top[1::-1]) / 8 for top in (green, beside, across))
    result = sensor.demosaic(torch.from_numpy(raw)[None, None])[0].numpy()
    sites = [
        (1, 0, 0, green), (1, 1, 1, green), (0, 0, 1, beside), (0, 1, 0, beside.T),
        (0, 1, 1, across), (2, 1, 0, beside), (2, 0, 1, beside.T), (2, 0, 0, across),
    ]  # fmt: skip
    for channel, row, column, kernel in sites:
        expected = ndimage.correlate(raw, kernel, mode="mirror")[row::2, column::2]
        np.testing.assert_allclose(result[channel, row::2, column::2], expected, atol=1e-5)


@pytest.mark.parametrize("quality", [30, 70])
def test_jpeg_makes_the_errors_that_libjpeg_makes(quality):
    rgb, file = scene(1, 64, 80), io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    real = batch(np.array(Image.open(file)))
    ours = codecs.jpeg(batch(rgb), value(quality / 100))
    assert (ours - real).abs().mean() < 0.4 * (batch(rgb) - real).abs().mean()


def test_draws_are_uniform_and_independent():
    draws = Draws(torch.arange(20_000))
    values = torch.cat([draws.uniform((2, 4)), draws.uniform((2, 4))], 1).flatten(1)
    assert 2 < values.min() < 2.01 and 3.99 < values.max() < 4
    assert values.var().item() == pytest.approx(1 / 3, rel=0.03)
    neighbours = torch.stack([values[1:, 0], values[1:, 1], values[:-1, 0]])
    assert (torch.corrcoef(neighbours) - torch.eye(3)).abs().max() < 0.03


def test_draws_are_those_of_the_hash_in_unsigned_words():
    """Stored runs resume on the samples that their seeds stand for."""

    def scramble(word):
        for _ in range(2):
            word = (word >> 16 ^ word) * 0x45D9F3B % 2**32
        return word >> 16 ^ word

    seeds = [0, 1, 2**31, 2**32 - 1, 2**62 + 12345]
    keys = [scramble(scramble(seed % 2**32) ^ 0x9E3779B9 + 1) for seed in seeds]
    expected = [[(scramble(key ^ scramble(at)) >> 9) + 0.5 for at in range(50)] for key in keys]
    drawn = Draws(torch.tensor(seeds), 1).uniform(count=50).flatten(1)
    assert (drawn * 2**23).tolist() == expected


def test_a_stream_has_no_end_and_its_rows_draw_as_they_would_in_the_batch():
    whole, pieces = (Draws(torch.arange(4)).stream("a") for _ in range(2))
    expected = whole.uniform(count=2000)
    assert torch.equal(pieces.uniform(count=3), expected[:, :3])
    rows = torch.tensor([1, 3])
    assert torch.equal(pieces.of_rows(rows).uniform(count=1997), expected[rows, 3:])


@pytest.mark.parametrize("qp", [24, 34])
def test_h264_loses_about_what_x264_does(qp):
    rgb = cv2.GaussianBlur(data.coffee()[:192, :256], (0, 0), 0.6)
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width, encoder.pix_fmt = *rgb.shape[:2], "yuv420p"
    encoder.options = {"x264-params": f"qp={qp}:ipratio=1"}
    packets = [*encoder.encode(av.VideoFrame.from_ndarray(rgb)), *encoder.encode()]
    (frame,) = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    real = batch(frame.to_ndarray(format="rgb24"))
    errors = [luma(each - batch(rgb)).std() for each in (codecs.h264(batch(rgb), value(qp)), real)]
    assert errors[0].item() == pytest.approx(errors[1].item(), rel=0.3)


def test_the_quick_arithmetic_matches_torchs_own():
    image = torch.rand(2, 3, 18, 26, generator=torch.Generator().manual_seed(0)) ** 4
    padded = F.pad(image, [1] * 4, mode="replicate")
    torch.testing.assert_close(arithmetic.blur(image), F.avg_pool2d(padded, 3, 1))
    torch.testing.assert_close(arithmetic.halved(image), F.avg_pool2d(image, 2))
    torch.testing.assert_close(arithmetic.exp(-9 * image), torch.exp(-9 * image))
    for layout in (image, image.mT, image.contiguous(memory_format=torch.channels_last)):
        torch.testing.assert_close(arithmetic.power(layout, 1 / 2.2), layout ** (1 / 2.2))
    for k in (1, 15, 700, 1404):
        expected = (-image).flatten(1).sort(descending=True).values[:, k - 1]
        assert torch.equal(arithmetic.kth_largest(-image, k).flatten(), expected)


def test_disparity_of_any_unit_lands_on_the_depth_scale():
    ramp = torch.linspace(0, 1, 1000).view(1, 1, 1, -1)
    depth = from_disparity(ramp)
    assert (depth[..., 0].item(), depth[..., -1].item()) == pytest.approx((FAR, NEAR))
    torch.testing.assert_close(from_disparity(300 * ramp + 7), depth, atol=1e-3, rtol=0)


def test_the_prior_puts_sky_behind_ground_that_recedes():
    rgb = np.random.default_rng(0).integers(20, 120, (120, 160, 3), np.uint8)
    rgb[:40] = (110, 160, 230)
    depth = prior_depth(batch(rgb))[0, 0]
    assert depth[:30].min() > 8
    assert 6 > depth[55].mean() > depth[90].mean() > depth[-1].mean() >= NEAR


@pytest.mark.parametrize("tilt", [0, 0.04])
@pytest.mark.parametrize("sea", [(120, 150, 190), (170, 175, 178)])
def test_the_prior_tells_a_calm_sea_from_the_sky_that_it_mirrors(sea, tilt):
    rows, columns = np.mgrid[:120, :160]
    rgb = np.where((rows > 45 + tilt * columns)[..., None], sea, np.add(sea, 14)).astype(np.uint8)
    depth = prior_depth(batch(rgb))[0, 0]
    assert depth[:38].min() > 8
    assert 6 > depth[62].max() > depth[90].max() > depth[-1].max() >= NEAR


def test_the_prior_runs_a_street_on_between_its_houses():
    rgb = np.random.default_rng(0).integers(20, 120, (120, 160, 3), np.uint8)
    rgb[:70, 60:100] = (110, 160, 230)
    depth = prior_depth(batch(rgb))[0, 0]
    assert depth[20, 80] > depth[78, 80] > depth[20, 20] > depth[110, 80]


@pytest.mark.parametrize("size", [(3, 5), (97, 131), (200, 160)])
def test_the_brightest_pixels_are_those_that_a_full_sort_finds(size):
    image = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0)).flatten(2)
    order = image.sum(1, keepdim=True).argsort(descending=True)
    brightest = order[..., : max(1, round(image.shape[2] / 1000))].expand(-1, 3, -1)
    found = haze.brightest_colour(image.unflatten(2, size)).flatten(1)
    torch.testing.assert_close(found, image.gather(2, brightest).mean(2))
