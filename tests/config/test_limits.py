"""Files that are small but stand for something huge, and ordinary ways to spell a recipe."""

import pytest

from clearway import ClearwayError
from clearway.config.parsing import parse_yaml
from clearway.config.recipes import as_recipe, load_config
from clearway.datasets.manifest import read_manifest


def chained(first, link, count):
    lines = (f"a{n}: &a{n} {link.replace('*', f'*a{n - 1}')}" for n in range(1, count))
    return "\n".join([f"a0: &a0 {first}", *lines])


HUGE = {
    "aliases": (chained("[x]", "[*,*,*,*,*,*,*,*,*]", 12), "aliases spell out"),
    "merges": (chained("{k: v}", "{<<: [*,*,*,*,*,*,*,*,*]}", 12), "aliases spell out"),
    "chain": (chained("[x]", "[*]", 2000), "nested"),
    "cycle": ("a: &a {b: *a}", "inside what it stands for"),
    "lists": ("a: " + "[" * 20_000, "nested"),
    "dots": ("? " + "a." * 5000 + "a\n: 1", "nested"),
}


@pytest.mark.parametrize("kind", HUGE)
@pytest.mark.parametrize("typed", [True, False])
def test_yaml_that_stands_for_too_much_is_refused(kind, typed):
    text, cause = HUGE[kind]
    with pytest.raises(ClearwayError, match=rf"^big\.yaml, line \d+: .*{cause}"):
        parse_yaml(text, "big.yaml", typed=typed)


def test_ordinary_aliases_work():
    tree = parse_yaml("a: &a {x: no}\nb: {<<: *a, y: [*a]}", "fine.yaml")
    assert tree["b"] == {"x": False, "y": [{"x": False}]}
    assert parse_yaml("[no]", "names.yaml", typed=False) == ["no"]


def test_a_deep_override_and_deep_json_are_refused(tmp_path):
    with pytest.raises(ClearwayError, match="nested"):
        load_config(None, ["a." * 5000 + "a=1"])
    (tmp_path / "manifest.json").write_text("[" * 100_000)
    with pytest.raises(ClearwayError, match=r"manifest\.json: damaged"):
        read_manifest(str(tmp_path))


@pytest.mark.parametrize(
    ("file", "name"),
    [("harbour (1)", "harbour-1"), ("_my fog", "my-fog"), ("雾", "雾"), ("()", "recipe")],
)
def test_a_name_taken_from_the_file_is_tidied(tmp_path, file, name):
    (tmp_path / f"{file}.yaml").write_text("seed: 1")
    assert load_config(str(tmp_path / f"{file}.yaml")).name == name


def test_exponents_are_numbers_except_in_a_name(tmp_path):
    recipe = tmp_path / "steps.yaml"
    recipe.write_text("train: {steps: 1e3}\noptimizer: {rate: 2e-4}")
    config = load_config(str(recipe), ["name=2e4", "train.checkpoint_every=2.5e2"])
    assert (config.train.steps, config.train.checkpoint_every) == (1000, 250)
    assert (config.optimizer.rate, config.name) == (2e-4, "2e4")
    recipe.write_text(as_recipe(config))
    assert load_config(str(recipe)) == config
    with pytest.raises(ClearwayError, match=r"train\.steps"):
        load_config(None, ["train.steps=1.5e0"])
