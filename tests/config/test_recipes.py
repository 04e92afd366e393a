import pytest

from clearway import ClearwayError
from clearway.config.experiments import load_experiment
from clearway.config.recipes import as_recipe, load_config, recipe_names, split_arguments


def test_the_papers_settings_are_the_defaults():
    dadfnet, cross = load_config("dadfnet"), load_config("cross-consistency")
    assert (dadfnet.train.epochs, dadfnet.train.batch, dadfnet.train.crop) == (200, 4, 256)
    assert (dadfnet.optimizer.rate, dadfnet.train.fresh) == (1e-4, True)
    assert list(dadfnet.loss.values()) == [1, 0.5, 0.5, 0.01, 0.0005]
    assert (cross.train.epochs, cross.train.view.rotation) == (250, 10)
    assert (cross.optimizer.rate, cross.optimizer.betas) == (1e-3, (0.5, 0.999))


@pytest.mark.parametrize("name", recipe_names())
def test_a_written_recipe_gives_the_same_config(name, tmp_path):
    config = load_config(name, ["optimizer.rate=3e-4"])
    (tmp_path / "again.yaml").write_text(as_recipe(config))
    assert load_config(str(tmp_path / "again.yaml")) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_layers_between_its_parent_and_the_overrides(tmp_path, encoding):
    text = "extends: dadfnet\r\ntrain.batch: 7\r\noptimizer: {rate: 2e-4}\r\nloss:\r\nseed: 1\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    config = load_config(str(tmp_path / "mine.yaml"), ["seed=2"])
    assert (config.name, config.network.name, config.seed) == ("mine", "dadfnet", 2)
    assert (config.train.batch, config.optimizer.rate) == (7, 2e-4)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.bacth=2", "unknown key 'train.bacth'; did you mean 'train.batch'"),
        ("trian.batch=2", "unknown key 'trian.batch'; did you mean 'train.batch'"),
        ("batch=2", "did you mean 'train.batch'"),
        ("loss.gradiant=1", "unknown key 'loss.gradiant'; did you mean 'gradient'"),
        ("network.options.widht=8", "did you mean 'width'"),
        ("network.name=dadfnt", "did you mean 'dadfnet'"),
        ("synthesis.haze.scattering=[0.3,0.1]", "synthesis.haze.scattering: .* swapped"),
        ("synthesis.haze.scattering=0.3", "synthesis.haze.scattering: expected two numbers"),
        ("train.batch=0", "train.batch: .*greater than or equal to 1"),
        ("optimizer.rate=.nan", "optimizer.rate: .*finite"),
        ("name=../up", "name: use up to 100 letters"),
        ("train=3", "train: is a group"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(ClearwayError, match=message):
        load_config(None, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2\n", "line 2: 'seed' is set twice"),
        ("train:\n\tbatch: 2\n", "line 2"),
        ("- seed\n", "mapping"),
        ("seed: !!python/name:os.getcwd\n", "line 1"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(ClearwayError, match=f"bad.yaml.*{message}"):
        load_config(str(tmp_path / "bad.yaml"))


def test_a_recipe_is_told_from_settings():
    assert split_arguments(["a=b/c", "x/y=1.yaml"]) == ("x/y=1.yaml", ["a=b/c"])


@pytest.mark.parametrize("name", ["low-light", "haze", "paths"])
def test_an_experiments_runs_get_equal_data_and_steps(name):
    experiment = load_experiment(name, ["train.crop=64"], steps=7)
    for config in experiment.configs.values():
        assert config.synthesis == load_config(experiment.dataset.name).synthesis
        assert (config.train.steps, config.train.crop, config.validation.rounds) == (7, 64, 1)
    assert len({config.train.batch for config in experiment.configs.values()}) == 1
