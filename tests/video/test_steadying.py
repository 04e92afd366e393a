"""Steadying takes flicker out, and adds no lag or ghost."""

import numpy as np
import pytest
import torch
from skimage import data

import clearway
from benchmarks.flicker import FlickerMeter, measure_flicker
from clearway import ClearwayError
from clearway.restoration.restorer import Restorer
from clearway.video import VideoRestorer
from clearway.video.steadying import LARGEST_CORRECTION, Warp
from clearway.workflows.bench.video import time_codecs
from clearway_models.networks import NETWORKS
from clearway_models.networks.base import Network
from clearway_models.networks.classical import CLASSICAL
from support import random_weights
from video.clips import Unchanged, panning, write_clip

SIZE = (192, 128)


class Stretch(Network):
    """Stretches contrast about the local mean, which is its context, and may misjudge that."""

    def __init__(self, wavering=0.0):
        super().__init__()
        self.wavering = wavering

    def context(self, image):
        return torch.nn.functional.adaptive_avg_pool2d(image, 16) + self.wavering * torch.randn(())

    def restore(self, tile, context, window=None):
        return 2 * tile - torch.nn.functional.interpolate(context, tile.shape[2:], mode="bilinear")


def both_ways(network, frames):
    """The frames restored singly, and as a video."""
    torch.manual_seed(0)
    restorer = Restorer(network, "cpu")
    video = VideoRestorer(restorer)
    return [np.array(list(map(each.restore, frames))) for each in (restorer, video)]


def scores_of(**versions):
    meter = FlickerMeter()
    for frames in zip(*versions.values(), strict=True):
        meter.add(dict(zip(versions, frames, strict=True)))
    return meter.scores()


def distance(first, second):
    return np.abs(first.astype(int) - second)


def test_the_meter_sees_flicker_and_not_motion():
    frames = panning(8, *SIZE, step=3)
    pulsing = [frame + np.uint8(4 * (index % 2)) for index, frame in enumerate(frames)]
    scores = scores_of(input=frames, pulsing=pulsing)
    grey = np.array(frames) @ [0.299, 0.587, 0.114]
    assert scores["pulsing"]["change"] == pytest.approx(4 / grey.std(), rel=0.1)
    assert scores["pulsing"]["jitter"] == pytest.approx(4 / grey.mean(), rel=0.1)
    assert scores["input"]["change"] < scores["pulsing"]["change"] / 10


def test_the_shipped_model_flickers_half_as_much_as_frame_by_frame():
    noise = np.random.default_rng(0).normal(0, 1, (20, SIZE[1], SIZE[0], 1))
    frames = (panning(20, *SIZE, step=2) + noise).round().astype(np.uint8)
    single, steadied = both_ways(clearway.load().network, frames)
    scores = scores_of(input=frames, single=single, steadied=steadied)
    assert scores["steadied"]["change"] < scores["single"]["change"] / 2


@pytest.mark.parametrize("step", [0, 2])
def test_a_wavering_context_and_camera_noise_are_halved(step):
    noise = np.random.default_rng(0).normal(0, 1, (30, SIZE[1], SIZE[0], 1))
    frames = (panning(30, *SIZE, step) + noise).round().astype(np.uint8)
    single, steadied = both_ways(Stretch(wavering=0.005), frames)
    scores = scores_of(input=frames, single=single, steadied=steadied)
    assert scores["steadied"]["change"] < scores["single"]["change"] / 2


def test_the_context_keeps_up_with_a_pan():
    frames = panning(25, *SIZE, step=3)
    single, steadied = both_ways(Stretch(), frames)
    # What being three frames late would cost.
    restorer = Restorer(Stretch(), "cpu")
    now, before = (torch.from_numpy(frames[n])[None].permute(0, 3, 1, 2) for n in (-1, -4))
    late = restorer.restore_tensor(now, restorer.context(before))[0].permute(1, 2, 0).numpy()
    assert distance(steadied[-1], single[-1]).mean() < distance(late, single[-1]).mean() / 2


def test_a_fade_is_followed():
    (frame,) = panning(1, *SIZE)
    single, steadied = both_ways(
        Stretch(), [(frame * (1 - n / 60)).astype(np.uint8) for n in range(30)]
    )
    assert distance(steadied[-1], single[-1]).mean() < 6  # The fade is 2.4 levels a frame.


def test_a_fast_object_leaves_no_ghost():
    frames = np.array(panning(1, *SIZE) * 8)
    for index, frame in enumerate(frames):
        frame[50:66, 22 * index : 22 * index + 16] = 20
    _, steadied = both_ways(Unchanged(), frames)
    assert distance(steadied, frames).max() <= round(255 * LARGEST_CORRECTION)
    assert distance(steadied, frames)[-1, 50:66, 132:148].mean() < 1  # Where it just was.


@pytest.mark.parametrize(
    "after",
    [
        panning(1, *SIZE, photo=data.chelsea)[0],
        panning(1, *SIZE)[0] // 2,
        panning(1, 64, 96)[0],
    ],
    ids=["another scene", "lights off", "another size"],
)
def test_a_cut_starts_afresh(after):
    restorer = Restorer(Stretch(), "cpu")
    video = VideoRestorer(restorer)
    for frame in panning(5, *SIZE):
        video.restore(frame)
    assert np.array_equal(video.restore(after), restorer.restore(after))


def test_a_reset_or_a_jump_in_time_starts_afresh():
    restorer, frames = Restorer(Stretch(), "cpu"), panning(4, *SIZE)
    video = VideoRestorer(restorer)
    afresh = [
        np.array_equal(video.restore(frame, seconds), restorer.restore(frame))
        for frame, seconds in zip(frames, (0, 0.04, 9), strict=False)
    ]
    video.reset()
    afresh.append(np.array_equal(video.restore(frames[3], 9.04), restorer.restore(frames[3])))
    assert afresh == [True, False, True, True]


@pytest.mark.parametrize("name", [*NETWORKS, *CLASSICAL])
def test_every_model_gives_a_still_scene_its_photo_result(name):
    network = CLASSICAL[name]() if name in CLASSICAL else random_weights(name).build()
    single, steadied = both_ways(network, panning(1, 67, 45) * 5)
    assert distance(single, steadied).max() <= 1


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (2000, 9)])
@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65535), np.float32(1)])
def test_any_size_and_type_comes_back_alike(size, white):
    frame = (np.random.default_rng(0).random((*size, 3)) * white).astype(white.dtype)[..., ::-1]
    _, steadied = both_ways(Unchanged(), [frame] * 3)
    assert steadied.dtype == frame.dtype
    assert np.allclose(steadied, frame, atol=white / 255)


def test_a_frame_that_is_not_rgb_is_refused():
    with pytest.raises(ClearwayError, match=r"must be \(H, W, 3\)"):
        VideoRestorer(Restorer(Unchanged(), "cpu")).restore(np.zeros((8, 8), np.uint8))


def test_the_measurements_run_on_a_file(tmp_path):
    clip = str(write_clip(tmp_path / "in.mp4", panning(10, *SIZE)))
    scores = measure_flicker(Restorer(Stretch(wavering=0.02), "cpu"), clip, None)
    assert scores["steadied"]["change"] < scores["single"]["change"]
    assert [row.runs for row in time_codecs(clip)] == [10, 10, 10]


def test_many_small_moves_add_up_without_blur():
    def wave(start):
        return torch.sin((torch.arange(64) + start) / 3).expand(1, 1, 64, 64)

    maps = wave(0) * wave(0).mT
    warp = Warp(np.array([0.1, -0.25], np.float32).reshape(2, 1, 1) / 64, maps)
    for _ in range(20):
        maps = warp.follow(maps)
    assert (maps - wave(2) * wave(-5).mT)[..., 16:48, 16:48].abs().max() < 0.05
