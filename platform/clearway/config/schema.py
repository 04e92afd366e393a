"""Every key of a recipe. docs/configuration.md describes them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from clearway_models.settings import Amount, Count, Positive, Settings, Share
from clearway_models.simulation.settings import Synthesis, View


def plain_name(name: str) -> str:
    if not (0 < len(name) <= 100 and name[0].isalnum()) or not all(
        letter.isalnum() or letter in "._-" for letter in name
    ):
        raise ValueError("use up to 100 letters, digits, '.', '_' and '-', starting with no symbol")
    return name


Image = Literal["clear", "low", "hazy", "low_hazy"]
Decay = Annotated[float, Field(ge=0, lt=1)]


class NetworkChoice(Settings):
    name: str = "default"
    options: dict[str, Any] = Field(default_factory=dict)


class Data(Settings):
    size: Annotated[int, Field(ge=32, le=4096)] = 480
    draws: Annotated[int, Field(ge=1, le=10_000)] = 1
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    split_by: Literal["photo", "prefix", "folder"] = "photo"
    seed: Annotated[int, Field(ge=0)] = 0


class Depth(Settings):
    kind: Literal["depth", "disparity"] = "depth"
    model: str | None = None
    marks: bool = False


class Optimizer(Settings):
    kind: Literal["adam", "muon"] = "adam"
    rate: Positive = 1e-3
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    weight_decay: Amount = 0.0
    schedule: Literal["constant", "cosine", "halving"] = "constant"
    halve_every: Positive = 0.15
    warmup: Share = 0.0
    clip: Positive | None = None


class Train(Settings):
    epochs: Count = 200
    steps: Count | None = None
    batch: Count = 16
    crop: Annotated[int, Field(ge=16, le=4096)] = 256
    fresh: bool = True
    input: Image = "low_hazy"
    target: Image = "clear"
    view: View = View()
    ema: Decay = 0.999
    checkpoint_every: Count = 1000
    precision: Literal["mixed", "fp32"] = "mixed"
    compile_from: Count = 3000
    memory_gb: Positive = 4.0


class Validation(Settings):
    rounds: Count = 10
    limit: Count = 64
    synthesis: Synthesis | None = None


class Mix(Settings):
    """The weight of each kind of example that `adapt` trains on."""

    real: Amount = 0.5
    simulated: Amount = 0.1
    clear: Amount = 0.15
    night: Amount = 0.05
    general: Amount = 0.2


class Adapt(Settings):
    frames: Annotated[int, Field(ge=1, le=20_000)] = 1000
    trials: Count = 60
    examples: Annotated[int, Field(ge=8, le=20_000)] = 240
    mix: Mix = Mix()


class Config(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, AfterValidator(plain_name)]
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    network: NetworkChoice = NetworkChoice()
    objective: str = "default"
    loss: dict[str, Amount] = Field(default_factory=dict)
    data: Data = Data()
    depth: Depth = Depth()
    synthesis: Synthesis = Synthesis()
    train: Train = Train()
    optimizer: Optimizer = Optimizer()
    validation: Validation = Validation()
    # Only `tune` reads this. It changes no single run, so it is left out of a run's settings.
    search: dict[str, Any] = Field(default_factory=dict, exclude=True)
    # Only `adapt` reads this, to make the dataset, whose fingerprint a run has.
    adapt: Adapt = Field(default_factory=Adapt, exclude=True)
