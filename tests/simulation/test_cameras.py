"""The stages that stand for real cameras, each alone."""

import pytest
import torch
from torch.nn import functional as F

from clearway_models.colour import luma
from clearway_models.simulation.depth import FAR, NEAR, ON_PICTURE
from clearway_models.simulation.pipeline import simulate
from clearway_models.simulation.settings import Synthesis
from support import scene

COUNT, SKY = 24, 24
PLAIN = {"darkening": {"share": 0}, "noise": {"share": 0}}


def landscape():
    photo = torch.stack([torch.from_numpy(scene(seed, 64, 96)) for seed in range(COUNT)])
    depth = torch.cat([torch.full((SKY,), FAR), torch.linspace(4.8, NEAR, 64 - SKY)])
    return photo.permute(0, 3, 1, 2) / 255, depth.view(-1, 1).repeat(COUNT, 1, 1, 96)


def simulated(inputs=None, **stages):
    return simulate(*(inputs or landscape()), torch.arange(COUNT), Synthesis(**PLAIN | stages))


def mean(images):
    return luma(images).mean((1, 2, 3))


@pytest.mark.parametrize("mark", ["caption", "logo", "mask", "bar"])
def test_an_overlay_stands_in_the_input_and_the_truth_alike(mark):
    plain, marked = simulated().images, simulated(overlays={f"{mark}_share": 1}).images
    drawn = (marked["clear"] != plain["clear"]).any(1)
    alike = (marked["clear"] == marked["low_hazy"]).all(1)
    assert drawn.flatten(1).any(1).float().mean() > 0.9
    assert alike[drawn].float().mean() > 0.3  # The rest is see-through, or a soft edge.
    assert torch.equal(
        marked["low_hazy"].movedim(1, 3)[~drawn], plain["low_hazy"].movedim(1, 3)[~drawn]
    )


@pytest.mark.parametrize("fault", ["vignette", "speck", "drop"])
def test_the_truth_keeps_what_the_lens_does(fault):
    images = simulated(lens={f"{fault}_share": 1}, haze={"scattering": (0, 0)}).images
    assert torch.equal(images["low_hazy"], images["clear"])
    assert (images["clear"] - landscape()[0]).abs().mean() > 1e-4


def test_a_washed_out_clear_photo_is_its_own_truth():
    images = simulated(clear_share=1, lens={"flare_share": 1}).images
    assert torch.equal(images["low_hazy"], images["clear"])
    assert (mean(images["clear"]) > mean(landscape()[0])).all()


def test_no_fog_lies_before_what_is_close_to_the_lens():
    images = simulated(objects={"near_share": 1}, haze={"scattering": (0.3, 0.3)}).images
    near = (images["low_hazy"] == images["clear"]).all(1).float().mean((1, 2))
    assert (near > 0).float().mean() > 0.8 and near.max() < 0.5


@pytest.mark.parametrize(
    "stage", ["darkening", "ground_fog", "dense_fog", "underexposure", "night"]
)
def test_a_photos_own_marks_come_through_untouched(stage):
    photo, depth = landscape()
    depth[:, :, :6] = ON_PICTURE
    images = simulated((photo, depth), scene={"share": 1}, **{stage: {"share": 1}}).images
    for image in images.values():
        torch.testing.assert_close(image[:, :, :6], photo[:, :, :6])
    assert (images["low_hazy"] - photo)[:, :, 6:].abs().mean() > 0.1


def test_in_ground_fog_the_truth_is_fog_where_nothing_shows_and_is_not_dark():
    images = simulated(ground_fog={"share": 1, "daylight": 0}).images
    foggy, truth = images["low_hazy"], images["clear"]
    assert (truth - foggy)[:, :, : SKY - 1].abs().max() < 0.5 / 255
    assert (mean(truth) > 0.78 * mean(foggy)).all()
    contrast = [each[:, :, SKY:].diff(dim=3).abs().mean((1, 2, 3)) for each in (foggy, truth)]
    assert 1 < (contrast[1] / contrast[0]).min() < (contrast[1] / contrast[0]).max() < 9


def test_dim_ground_fog_is_lifted_to_daylight():
    images = simulated(ground_fog={"share": 1, "airlight": (0.39, 0.39)}).images
    skies = [mean(images[name][:, :, : SKY - 1]) for name in ("clear", "low_hazy")]
    assert (skies[0] / skies[1]).median().item() == pytest.approx(2, rel=0.01)


def test_underexposure_follows_the_light_and_has_no_haze():
    ranges = {"share": 1, "exposure": (1 / 150, 1 / 150), "window_share": 0}
    images, drawn = simulated(underexposure=ranges)
    assert torch.equal(images["low"], images["low_hazy"])
    assert (drawn["mean_transmission"] == 1).all()
    assert mean(images["low"]).max() < 0.05 and mean(images["clear"]).min() > 0.38


def test_a_photo_taken_at_night_stays_one():
    photo, depth = landscape()
    night = {"photos_under": 0.25, "brightness": 0.28}
    images, drawn = simulated((photo * 0.3, depth), night=night, underexposure={"share": 1})
    assert drawn["night"].all() and not drawn["relit"].any() and not drawn["underexposed"].any()
    expected = mean(images["low_hazy"]).clamp(max=0.28).maximum(mean(photo * 0.3))
    torch.testing.assert_close(mean(images["clear"]), expected, atol=0.02, rtol=0)


def test_infrared_is_grey_and_only_its_input_has_grain():
    images = simulated(
        night={"share": 1}, infrared={"night_share": 1, "grain": (0.05, 0.05)}
    ).images
    assert all((image == image[:, :1]).all() for image in images.values())
    rough = {
        name: (F.avg_pool2d(image, 3, 1) - image[:, :, 1:-1, 1:-1]).abs().median()
        for name, image in images.items()
    }
    assert rough["low_hazy"] > 3 * rough["clear"]
