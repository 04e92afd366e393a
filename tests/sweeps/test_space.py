import pytest

from clearway.config.recipes import as_recipe, load_config
from clearway.sweeps.space import search_space
from clearway_models.errors import ClearwayError
from clearway_models.objectives import OBJECTIVES

STORED_ONLY = ("adapt", "cross-consistency-pairs")  # Their spaces are for pairs.


def space_of(*overrides, recipe="default", parts=(), fixed=None):
    return search_space(load_config(recipe, overrides), parts, fixed or {})


@pytest.mark.parametrize("recipe", [name for name in OBJECTIVES if name not in STORED_ONLY])
def test_a_default_space_covers_losses_and_synthesis_and_holds_the_recipe(recipe):
    space = space_of(recipe=recipe)
    losses = [key for key in space.dimensions if key.startswith("loss.")]
    assert len(losses) >= len(OBJECTIVES[recipe].WEIGHTS) - 1
    assert "synthesis.haze.scattering.high" in space.dimensions
    assert space.own_point().keys() == space.dimensions.keys()
    assert space.config_at(space.own_point()) == load_config(recipe)


def test_a_sweep_over_adapting_leaves_the_guard_for_faint_objects_alone():
    keys = space_of(recipe="adapt").dimensions
    assert "loss.ssim" in keys and "loss.faint" not in keys


def test_what_a_recipe_turns_off_stays_off():
    keys = space_of("loss.zoom=0", "synthesis.weather.share=0").dimensions
    assert not [key for key in keys if "zoom" in key or "weather" in key]
    assert "loss.gradient" in keys


def test_a_search_replaces_the_default_space_unless_parts_of_that_are_named():
    own = "search.train.batch=log(4, 64)"
    assert list(space_of(own).dimensions) == ["train.batch"]
    groups = {key.partition(".")[0] for key in space_of(own, parts=["loss"]).dimensions}
    assert groups == {"loss", "train"}


def test_a_recipe_file_holds_a_search_that_its_runs_do_not_record(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("search:\n  optimizer.kind: choice(adam, muon)\n  seed: uniform(1, 9)\n")
    space = space_of(recipe=str(file))
    assert space.dimensions["seed"].values == [1, 9]
    assert space.config_at({"optimizer.kind": "adam"}).optimizer.kind == "adam"
    assert "search" not in as_recipe(space.base)


def test_the_baseline_keeps_a_value_outside_the_space():
    space = space_of("optimizer.rate=0.5", "search.optimizer.rate=log(1e-4, 1e-2)")
    assert space.config_at(space.own_point()).optimizer.rate == 0.5


def test_the_ends_of_a_range_are_searched_apart_and_kept_in_order():
    key = "synthesis.haze.scattering"
    space = space_of(f"{key}=[0.1, 0.2]", f"search.{key}.low=uniform(0, 0.5)")
    assert space.config_at({f"{key}.low": 0.05}).synthesis.haze.scattering == (0.05, 0.2)
    assert space.config_at({f"{key}.low": 0.4}).synthesis.haze.scattering == (0.2, 0.4)


@pytest.mark.parametrize(
    ("search", "words"),
    [
        ("validation.limit=uniform(1, 9)", "cannot be searched"),
        ("validation.synthesis.clear_share=uniform(0, 1)", "cannot be searched"),
        ("data.size=choice(64, 128)", "cannot be searched"),
        ("train.target=choice(clear, low)", "easier task"),
        ("optimizer.rat=log(1, 2)", "did you mean 'optimizer.rate'"),
        ("optimizer.rate=[1, 2]", r"expected uniform\(LOW"),
        ("optimizer.rate=log(0, 1)", "above 0"),
        ("optimizer.rate=uniform(2, 1)", "below HIGH"),
        ("optimizer.rate=uniform(1, .inf)", "finite"),
        ("optimizer.rate=uniform(a, 1)", "two numbers"),
        ("optimizer.kind=choice(adam)", "two or more"),
        ("optimizer.kind=choice(adam, sgd)", "optimizer.kind: .*sgd"),
        ("train.batch=uniform(1.5, 4)", "whole number"),
        ("synthesis.night.share=uniform(0, 2)", "night.share: .*less than or equal to 1"),
        ("synthesis.haze.scattering=uniform(0, 1)", "scattering.low and"),
        ("optimizer.clip.low=uniform(0, 1)", "unknown key"),
    ],
)
def test_a_bad_search_is_refused(search, words):
    with pytest.raises(ClearwayError, match=words):
        space_of(f"search.{search}")


def test_an_unset_range_needs_both_ends():
    low, high = (f"search.synthesis.haze.airlight.{end}=uniform(0, 1)" for end in ("low", "high"))
    with pytest.raises(ClearwayError, match="both ends"):
        space_of(low, recipe="cross-consistency")
    assert len(space_of(low, high, recipe="cross-consistency").dimensions) == 2


def test_keys_that_one_sweep_cannot_vary_leave_the_default_space():
    fixed = {"synthesis": "it trains on pairs"}
    assert not [key for key in space_of(fixed=fixed).dimensions if "synthesis" in key]
    with pytest.raises(ClearwayError, match="--space"):
        space_of(parts=["synthesis"], fixed=fixed)
