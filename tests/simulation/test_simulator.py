import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import clearway
from clearway.augmentation.presets import PRESETS
from clearway.config.recipes import load_config
from clearway.runtime.records import seed_of
from clearway_models.simulation.depth import from_disparity, prior_depth
from clearway_models.simulation.pipeline import simulate
from support import scene

RGB = scene(0)
TENSOR = torch.from_numpy(RGB).permute(2, 0, 1).contiguous()
BATCH = np.stack([scene(seed) for seed in range(4)])
METRES = np.tile(np.geomspace(100, 2, 48)[:, None], (1, 64))
FOG = clearway.simulator()


def levels(picture):
    values = np.asarray(picture.movedim(-3, -1) if torch.is_tensor(picture) else picture)
    white = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    return values.astype(float) * 255 / white


@pytest.mark.parametrize(
    "picture",
    [
        RGB,
        RGB[..., ::-1].copy()[..., ::-1],
        np.asfortranarray(RGB),
        np.broadcast_to(RGB, (1, *RGB.shape)),
        (RGB.astype(np.uint16) * 257).astype(">u2"),
        RGB / 255,
        Image.fromarray(RGB),
        TENSOR,
        TENSOR[None].contiguous(memory_format=torch.channels_last),
        TENSOR[None, None] / 255,
    ],
)
def test_every_form_of_a_picture_gets_the_same_fog_and_keeps_its_form(picture):
    result = FOG(picture, seed=3)
    assert type(result) is type(picture)
    for name in ("shape", "dtype", "mode") if not torch.is_tensor(picture) else ("shape", "dtype"):
        assert getattr(result, name, None) == getattr(picture, name, None)
    assert np.abs(levels(picture) - RGB).max() < 1e-3  # It was left alone.
    assert np.abs(levels(result) - FOG(RGB, seed=3)).max() <= 0.51
    assert np.abs(levels(result) - RGB).mean() > 10


def test_grey_stays_grey_and_alpha_is_kept():
    alpha = np.arange(48 * 64, dtype=np.uint8).reshape(48, 64)
    assert np.array_equal(
        FOG(np.dstack([RGB, alpha]), seed=1), np.dstack([FOG(RGB, seed=1), alpha])
    )
    grey = FOG(RGB[..., 0], seed=1)
    assert grey.shape == (48, 64) and not np.array_equal(grey, RGB[..., 0])
    layers = FOG(Image.fromarray(np.dstack([RGB[..., 0], alpha])), seed=1)
    assert np.array_equal(layers, np.dstack([grey, alpha]))


def test_half_precision_autocast_and_gradients_do_not_get_in_the_way():
    with torch.autocast("cpu"):
        result = FOG((TENSOR / 255).bfloat16().requires_grad_(), seed=1, depth=METRES)
    assert result.dtype == torch.bfloat16
    assert np.abs(levels(result.float()) - FOG(RGB, seed=1, depth=METRES)).max() < 3
    weight = torch.ones((), requires_grad=True)
    (weight * result).sum().backward()  # A tensor made in inference mode would refuse.
    assert weight.grad > 0


def test_a_picture_depends_on_its_seed_and_not_on_its_batch():
    alone = [FOG(picture, seed=seed) for seed, picture in enumerate(BATCH)]
    assert np.array_equal(FOG(BATCH, seed=np.arange(4)), alone)
    assert np.array_equal(FOG(list(BATCH), seed=7), FOG(BATCH, seed=7))
    copies = np.stack([RGB] * 3)
    assert len({each.tobytes() for seed in (0, 1) for each in FOG(copies, seed=seed)}) == 6
    assert [each.shape for each in FOG([RGB, TENSOR[:, :9]])] == [(48, 64, 3), (3, 9, 64)]
    assert FOG(BATCH[:0]).shape == (0, 48, 64, 3)


def test_without_a_seed_torchs_generator_decides():
    torch.manual_seed(5)
    first, second = FOG(RGB), FOG(RGB)
    torch.manual_seed(5)
    assert np.array_equal(FOG(RGB), first) and not np.array_equal(first, second)


@pytest.mark.parametrize("kind", PRESETS)
def test_contrast_falls_with_the_amount_from_no_change_at_all(kind):
    results = [clearway.simulator(kind, amount)(BATCH, seed=0) for amount in (0, 0.3, 0.6, 1)]
    assert np.array_equal(results[0], BATCH)
    assert np.abs(levels(clearway.simulator(kind, 0.002)(BATCH, seed=0)) - BATCH).max() <= 4
    contrast = [each.reshape(4, 6, 8, 8, 8, 3).std((2, 4)).mean() for each in results]
    assert contrast == sorted(contrast, reverse=True) and contrast[-1] < 0.7 * contrast[0]


@pytest.mark.parametrize("kind", ["haze", "fog"])
def test_the_air_is_thickest_where_the_map_says_far(kind):
    stripes = np.zeros((48, 64, 3), np.uint8)
    stripes[:, np.arange(64) % 8 < 4] = 200
    for rows, depth in ((slice(None), METRES), (slice(None, None, -1), METRES[::-1])):
        seen = clearway.simulator(kind, 0.6)(stripes, seed=0, depth=depth)[rows, :, 1]
        assert seen[:6].std() < 0.5 * seen[-6:].std()


def test_depth_may_come_in_any_unit_and_with_holes():
    expected = FOG(RGB, seed=2, depth=METRES).astype(int)
    column = np.arange(64) % 7 == 3
    for given in (
        {"depth": (METRES * 256).astype(np.uint16)},
        {"depth": Image.fromarray(METRES.astype(np.float32))},
        {"depth": np.where(column, 0, METRES)[..., None]},
        {"disparity": torch.from_numpy(np.where(column, np.nan, 40 / METRES - 3))[None]},
    ):
        assert np.abs(FOG(RGB, seed=2, **given) - expected).max() <= 1
    each = FOG(BATCH[:2], seed=[2, 2], depth=np.stack([METRES, METRES[::-1]]))
    assert np.array_equal(each, [expected, FOG(BATCH[1], seed=2, depth=METRES[::-1])])
    assert np.array_equal(FOG(BATCH, seed=2, depth=METRES)[0], expected)


def test_the_coarse_prior_is_close_to_the_datasets():
    # Ground too dark to be taken for sky, where the two could fall either side of a threshold.
    photo = torch.from_numpy(scene(1, 331, 402)).permute(2, 0, 1)[None] / 1000
    photo[:, :, :100] = torch.tensor([0.5, 0.7, 0.9]).view(3, 1, 1)
    coarse, fine = prior_depth(photo, coarse=True), prior_depth(photo)
    assert coarse[..., :90, :].min() > 8.5 and (coarse - fine).abs().mean() < 0.05


def test_a_recipe_with_pasting_is_the_simulation_that_training_runs():
    photos, nearness = torch.from_numpy(BATCH).permute(0, 3, 1, 2) / 255, 1 / torch.tensor(METRES)
    depth = from_disparity(nearness.float().expand(4, 1, -1, -1))
    seeds = torch.tensor([seed_of(9, index) for index in range(4)])
    expected = simulate(photos, depth, seeds, load_config("default").synthesis).images["low_hazy"]
    result = clearway.simulator(recipe="default", paste=True)(photos, seed=9, disparity=nearness)
    assert (result - expected).abs().mean() < 1e-4


def test_nothing_is_pasted_in_unless_asked(tmp_path):
    """Light and air change smoothly, so in a plain picture an edge is something pasted."""
    recipe = tmp_path / "quiet.yaml"
    shares = "noise: {share: 0}, infrared: {share: 0, night_share: 0}, night: {share: 0.3}"
    recipe.write_text(f"synthesis: {{{shares}, jpeg: {{share: 0}}, h264: {{share: 0}}}}")

    def sharpest_steps(paste):
        simulator = clearway.simulator(recipe=recipe, paste=paste)
        seen = simulator(torch.full((40, 3, 32, 128), 0.4), seed=0, depth=np.ones((32, 128)))
        return seen.diff(n=2).abs().amax((1, 2, 3))

    assert sharpest_steps(False).max() < 0.03
    assert (sharpest_steps(True) > 0.03).sum() > 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: clearway.simulator("low_light"), "did you mean 'low-light'"),
        (lambda: clearway.simulator("fog", 3), "amount: .* not 3"),
        (lambda: clearway.simulator("fog", (0.8, 0.2)), "amount: "),
        (lambda: clearway.simulator(amount=1, recipe="default"), "give it alone"),
        (lambda: clearway.simulator(recipe="defualt"), "did you mean 'default'"),
        (lambda: FOG("photo.jpg"), "picture: .* not str"),
        (lambda: FOG(TENSOR.numpy()), r"\(H, W, C\).* not \(3, 48, 64\)"),
        (lambda: FOG(torch.from_numpy(RGB)), r"\(C, H, W\).* not \(48, 64, 3\)"),
        (lambda: FOG(RGB[:4]), "sides of 8 or more"),
        (lambda: FOG(RGB.astype(int)), "uint8, uint16 or float, not .*int64"),
        (lambda: FOG(TENSOR / 64 - 2), "before you normalise"),
        (lambda: FOG(RGB * np.nan), "must lie in"),
        (lambda: FOG(Image.fromarray(RGB).convert("P")), "mode P"),
        (lambda: FOG(BATCH, seed=[1, 2]), "seed: .* list of 4"),
        (lambda: FOG(RGB, seed=0.5), "seed: "),
        (lambda: FOG(RGB, depth=METRES.T), r"depth: .* not \(64, 48\)"),
        (lambda: FOG(RGB, depth=0 * METRES), "depth: .* no usable value"),
        (lambda: FOG(RGB, depth=METRES, disparity=METRES), "not both"),
        (lambda: FOG([RGB, RGB], depth=METRES), "needs a list"),
        (lambda: FOG.torchvision(p=50), "p: "),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(clearway.ClearwayError, match=message):
        call()


def test_it_imports_none_of_the_trainer():
    script = """
import sys, numpy, clearway
assert "torch" not in sys.modules
clearway.simulator(recipe="default")(numpy.zeros((8, 8, 3), "uint8"))
print(*{"ray", "mlflow", "optuna", "albumentations"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("choice", [*({"kind": kind} for kind in PRESETS), {"recipe": "default"}])
@pytest.mark.parametrize("depth", [None, METRES])
def test_a_gpu_gives_the_cpus_pictures(choice, depth):
    simulator, batch = clearway.simulator(**choice), torch.from_numpy(BATCH).permute(0, 3, 1, 2)
    result = simulator(batch.cuda(), seed=4, depth=depth)
    assert result.is_cuda and result.dtype == torch.uint8
    assert np.abs(levels(result.cpu()) - levels(simulator(batch, seed=4, depth=depth))).mean() < 0.1
