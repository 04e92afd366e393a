from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from clearway import ClearwayError
from clearway.config.recipes import load_config
from clearway.config.schema import Optimizer
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.restoration.loading import read_weights
from clearway.training.data import from_dataset, from_pairs
from clearway.training.feed import Feed
from clearway.training.learner import Learner, build_objective
from clearway.training.loop import Job, Training
from clearway.training.muon import Muon
from clearway.training.optimizers import learning_rate, stage_steps
from clearway.training.worker import Worker
from clearway_models.objectives import OBJECTIVES
from support import photo_folder, scene

ALONE = Worker(torch.device("cpu"))
SMALL = ["train.crop=64", "train.batch=2", "validation.rounds=1"]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    photos = photo_folder(folder / "photos", 8, 64, 80)
    plan = plan_dataset(load_config("cross-consistency"), str(photos), None, str(folder / "set"))
    return plan.uri, build_dataset(plan)


def train(config, data, folder):
    training = Training(Job(config, data, str(folder)), ALONE, lambda _: False)
    assert training.run()
    return training.checkpoint.history


@pytest.mark.parametrize(
    ("recipe", "fresh"),
    [(name, fresh) for name, each in OBJECTIVES.items() for fresh in {False, not each.TILED}],
)
def test_every_parameter_meant_to_learn_gets_a_gradient(dataset, recipe, fresh):
    config = load_config(recipe, [*SMALL, f"train.fresh={fresh}", "synthesis.clear_share=0"])
    learner = Learner(config, build_objective(config), ALONE, compiled=False)
    batches = Feed(config, from_dataset(config, *dataset), ALONE, map).batches(0)
    learned = set()
    for stage in range(len(learner.objective.stages())):
        learner.enter(stage)
        for step in range(2):  # A head that starts at zero passes gradients from the second.
            learner.step(next(batches), step, 1e-4)
        for name, parameter in learner.objective.named_parameters():
            if parameter.requires_grad:
                assert parameter.grad is not None and parameter.grad.any(), name
                learned.add(name)
    fixed = {name for name, _ in learner.objective.named_parameters()} - learned
    assert all(name.startswith(("perceptual.", "teacher.")) for name in fixed)


def test_the_joint_stage_has_the_papers_rates_and_matches_eval_mode():
    config = load_config("cross-consistency", SMALL)
    learner = Learner(config, build_objective(config), ALONE, compiled=False)
    learner.enter(1)
    learner.optimizers.set_rate(config.optimizer.rate)
    (adam,), network = learner.optimizers.members, learner.objective.network
    rates = {each: group["lr"].item() for group in adam.param_groups for each in group["params"]}
    assert rates[network.dehaze.stem.weight] == pytest.approx(1e-5)
    assert rates[network.fusion.output.weight] == pytest.approx(1e-3)
    image = torch.rand(2, 3, 64, 64)
    assert torch.equal(network(image), network.eval()(image))


@pytest.mark.parametrize("fresh", [True, False])
def test_haze_is_new_each_epoch_only_when_fresh(dataset, fresh):
    view = "train.view={scale: [1, 1], stretch_share: 1, flip_share: 0, turn_share: 0}"
    config = load_config(
        "dadfnet", ["train.crop=64", "train.batch=7", f"train.fresh={fresh}", view]
    )
    batches = Feed(config, from_dataset(config, *dataset), ALONE, map).batches(0)
    first, second = (
        {role: images.mean((1, 2, 3)).sort().values for role, images in next(batches).items()}
        for _ in range(2)
    )
    torch.testing.assert_close(first["target"], second["target"])
    assert torch.allclose(first["input"], second["input"]) != fresh


def test_workers_share_out_the_batch_that_one_would_get(dataset):
    config = load_config("default", ["train.crop=32", "train.batch=5"])
    data = from_dataset(config, *dataset)
    whole = next(Feed(config, data, ALONE, map).batches(3))["input"]
    for rank in range(2):
        part = next(Feed(config, data, Worker(ALONE.device, rank, 2), map).batches(3))["input"]
        assert (part - whole[rank::2]).abs().mean() < 1e-4


def test_real_pairs_are_learned_and_held_out_by_scene(tmp_path):
    for side in ("hazy", "clear"):
        (tmp_path / side).mkdir()
    for index in range(6):
        Image.fromarray(scene(index)).save(tmp_path / f"clear/{index}.png")
        for level in (1, 2):
            hazy = (scene(index) * 0.5 + 100 + level).astype(np.uint8)
            Image.fromarray(hazy).save(tmp_path / f"hazy/{index}_{level}.png")
    config = load_config("demo", [*SMALL, "train.steps=30"])
    data = from_pairs(config, str(tmp_path))
    assert (data.samples, data.validation[0].rows) == (10, 2)
    last = train(config, data, tmp_path / "run")[-1]
    assert last["validation/psnr"] > last["validation/input_psnr"] + 3

    config = load_config("cross-consistency-pairs", [*SMALL, "train.steps=20"])
    last = train(config, from_pairs(config, str(tmp_path)), tmp_path / "paths")[-1]
    assert last["validation/psnr"] > last["validation/input_psnr"] + 3


def test_a_users_module_trains_between_any_two_images(dataset, tmp_path):
    network = "network={name: 'torch.nn:Conv2d', options: {in_channels: 3, out_channels: 3, kernel_size: 1}}"  # noqa: E501
    roles = ["train.fresh=false", "train.input=low", "train.target=hazy", "train.steps=40"]
    config = load_config("default", [*SMALL, network, *roles, "optimizer.rate=0.05"])
    history = train(config, from_dataset(config, *dataset), tmp_path)
    assert history[-1]["validation/psnr"] > history[-1]["validation/input_psnr"] + 3
    assert read_weights(tmp_path / "weights.safetensors").build().module.kernel_size == (1, 1)


def test_a_loss_that_is_not_finite_stops_the_run_and_leaves_no_weights(dataset, tmp_path):
    config = load_config("demo", [*SMALL, "train.steps=50", "optimizer.rate=1e12"])
    with pytest.raises(ClearwayError, match="diverged"):
        train(config, from_dataset(config, *dataset), tmp_path)
    assert not list(Path(tmp_path).glob("*.safetensors"))


def test_the_average_follows_the_weights():
    config = load_config("demo", ["train.ema=0.75"])
    learner = Learner(config, build_objective(config), ALONE, compiled=False)
    learner.enter(0)
    batch = {"input": torch.rand(2, 3, 32, 32), "target": torch.rand(2, 3, 32, 32)}
    learner.step(batch, step=1000, rate=0.01)
    live = learner.objective.network.curve.bias  # It starts at zero.
    assert live.any()
    torch.testing.assert_close(learner.average.curve.bias, 0.25 * live)


def test_schedules():
    halving = load_config("dadfnet").optimizer
    rates = [learning_rate(halving, epoch, range(200)) for epoch in (0, 29, 30, 60, 199)]
    assert rates == pytest.approx([1e-4, 1e-4, 5e-5, 2.5e-5, 1e-4 / 64])
    assert learning_rate(Optimizer(schedule="cosine"), 150, range(100, 200)) == pytest.approx(5e-4)
    assert stage_steps([0.5, 0.5], 7) == [range(4), range(4, 7)]


def test_muon_evens_out_singular_values():
    torch.manual_seed(0)
    weight = torch.zeros(40, 16, 1, 1, requires_grad=True)
    weight.grad = (torch.randn(40, 16) * torch.logspace(-1, 0, 16))[..., None, None]
    Muon([{"params": [weight], "lr": 1.0, "weight_decay": 0}], torch.float32).step()
    values = torch.linalg.svdvals(weight.detach().flatten(1)) / (0.2 * 40**0.5)
    assert values.min() > 0.6 and values.max() < 1.25
