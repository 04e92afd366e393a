import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from clearway.config.recipes import load_config, recipe_names
from clearway_models.simulation.kinds import Kinds
from clearway_models.simulation.pipeline import simulate
from clearway_models.simulation.settings import Synthesis, View
from clearway_models.simulation.views import cut_views
from support import scene


def inputs(count, height=33, width=47):
    photos = torch.stack([torch.from_numpy(scene(i, height, width)) for i in range(count)])
    depth = torch.linspace(8.7, 1.3, height).view(1, 1, -1, 1).expand(count, 1, height, width)
    return photos.permute(0, 3, 1, 2) / 255, depth, torch.arange(count)


def applied(parameters, row):
    return {name: values[row] for name, values in parameters.items() if not values[row].isnan()}


@pytest.mark.parametrize("recipe", recipe_names())
def test_a_sample_depends_on_its_seed_and_not_on_its_batch(recipe):
    """Alone, a sample skips the stages that it has not drawn; in this batch they all run."""
    settings, everything = load_config(recipe).synthesis, inputs(40)
    together, drawn = simulate(*everything, settings)
    for index in range(40):
        alone = simulate(*(each[index : index + 1] for each in everything), settings)
        for name, image in alone.images.items():
            assert image.shape == (1, 3, 33, 47)
            assert (image[0] - together[name][index]).abs().mean() < 1e-4
        torch.testing.assert_close(applied(alone.parameters, 0), applied(drawn, index))
    assert not torch.equal(*simulate(*inputs(2), settings).images["low_hazy"])


@pytest.mark.parametrize("recipe", recipe_names())
def test_the_inputs_are_left_alone_and_off_the_cpu_no_value_is_read(recipe):
    settings, (photo, depth, seeds) = load_config(recipe).synthesis, inputs(1)
    given = photo.clone(), depth.clone()
    for seed in range(20):
        simulate(*given, seeds + seed, settings)
    assert torch.equal(given[0], photo) and torch.equal(given[1], depth)
    # Reading a meta tensor is an error, as it would be a wait on a GPU.
    images, _ = simulate(*(each.to("meta") for each in inputs(3)), settings)
    assert {image.shape for image in images.values()} == {(3, 3, 33, 47)}


def test_the_low_light_papers_four_images_follow_from_the_parameters():
    photo, depth, seeds = inputs(8)
    images, drawn = simulate(photo, depth, seeds, Synthesis(noise={"share": 0}))
    drawn = {name: values.view(-1, 1, 1, 1) for name, values in drawn.items()}
    ranges = {"alpha": (0.9, 1), "beta": (0.5, 0.7), "gamma": (1.5, 2.5), "scattering": (0.1, 0.2)}
    for name, (low, high) in ranges.items():
        assert low <= drawn[name].min() < drawn[name].max() <= high
    low = drawn["beta"] * (drawn["alpha"] * photo) ** drawn["gamma"]
    through = torch.exp(-drawn["scattering"] * depth)
    airlight = torch.cat([drawn[f"airlight_{name}"] for name in ("red", "green", "blue")], 1)
    expected = {"clear": photo, "low": low, "low_hazy": low * through + airlight * (1 - through)}
    for name, image in expected.items():
        torch.testing.assert_close(images[name], image, atol=1e-5, rtol=0)
    daylight = (images["hazy"] - photo * through) / (1 - through)
    assert daylight.std((2, 3)).max() < 0.01  # The same transmission, under one airlight.
    assert (daylight.mean((1, 2, 3)) > airlight.mean((1, 2, 3))).all()


@pytest.mark.parametrize("change", ["overlays.logo_share=0", "objects.share=0", "scene.share=0"])
def test_a_stage_shifts_no_other_stages_draws(change):
    before, after = (
        simulate(*inputs(30), load_config(None, each).synthesis).parameters
        for each in ([], [f"synthesis.{change}"])
    )
    for name in ("night", "gamma", "scattering", "thickness", "density", "shot", "jpeg_quality"):
        torch.testing.assert_close(after[name], before[name], equal_nan=True)


def test_dadfnet_has_haze_alone():
    images, drawn = simulate(*inputs(8), load_config("dadfnet").synthesis)
    assert torch.equal(images["low"], images["clear"])
    assert torch.equal(images["low_hazy"], images["hazy"])
    assert 0.7 <= drawn["airlight_red"].min() < drawn["airlight_red"].max() <= 1


def test_the_default_mix_has_every_kind_and_clear_samples_are_their_own_truth():
    images, drawn = simulate(*inputs(160, 24, 24), load_config().synthesis)
    for kind in (*Kinds._fields, "weather", "patchy", "infrared", "caption", "bars", "specks"):
        assert (drawn[kind] == 1).any(), kind
    untouched = (drawn["untouched"] == 1) & drawn["grain"].isnan()
    assert torch.equal(images["low_hazy"][untouched], images["clear"][untouched])
    assert (images["low_hazy"] != images["clear"]).flatten(1).any(1)[~untouched].all()


@given(st.integers(0, 2**32), st.sampled_from([0.0, 1.0]), st.integers(16, 40))
def test_black_and_white_photos_stay_in_range(seed, level, width):
    photo, depth = torch.full((8, 3, 17, width), level), torch.full((8, 1, 17, width), 8.7 * level)
    images, _ = simulate(photo, depth, seed + torch.arange(8), load_config().synthesis)
    for image in images.values():
        assert ((image >= 0) & (image <= 1)).all()


def views(settings, size=8, count=40):
    """Views of a 20x30 photo whose pixels hold their own row and column, stored after another."""
    places = torch.cartesian_prod(torch.arange(20), torch.arange(30))
    plane = torch.cat([torch.full((35, 2), 200), places]).byte()
    layout = torch.tensor([[35, 20, 30]]).repeat(count, 1)
    return cut_views({"places": plane}, layout, torch.arange(count), size, settings)["places"]


def test_an_unscaled_view_is_whole_pixels():
    cut = views(View(flip_share=0))
    expected = torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0)).T.view(2, 8, 8)
    torch.testing.assert_close(
        cut - cut[:, :, :1, :1].round(), expected.expand_as(cut), atol=1e-3, rtol=0
    )
    assert len(cut[:, :, 0, 0].unique(dim=0)) > 20


def test_a_stretched_view_spans_the_photo_and_a_turned_one_stays_inside_it():
    whole = views(View(scale=(1, 1), stretch_share=1, flip_share=0), size=10)
    assert whole[0, :, 0, 0].tolist() == pytest.approx([0.5, 1], abs=1e-3)
    assert whole[0, :, -1, -1].tolist() == pytest.approx([18.5, 28], abs=1e-3)
    turned = views(View(scale=(0.5, 1), stretch_share=0.5, rotation=45, turn_share=0.5))
    assert turned.min() >= 0 and turned[:, 0].max() <= 19.001 and turned[:, 1].max() <= 29.001
