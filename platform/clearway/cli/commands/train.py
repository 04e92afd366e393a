from clearway.cli import training_options as option
from clearway.cli.output import JsonFlag, emit

# What makes any recipe short enough for a demo.
DEMO_SETTINGS = ["train.steps=60", "train.crop=96", "train.batch=4", "data.size=256"]
SUMMARY = """\
Validation PSNR {input_psnr:.2f} -> {psnr:.2f} dB, SSIM {input_ssim:.3f} -> {ssim:.3f}
Before and after: {picture}
Registered {model}. Try: clearway restore PHOTO -o OUT --model {model}"""


def command(
    recipe: option.Recipe = None,
    photos: option.Photos = None,
    depth: option.Depth = None,
    dataset: option.Dataset = None,
    pairs: option.Pairs = None,
    start_from: option.From = None,
    name: option.Name = None,
    steps: option.Steps = None,
    workers: option.Workers = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model and register it. Given no data, run a short demo."""
    from clearway.config.recipes import split_arguments
    from clearway.datasets.demo import demo_photos
    from clearway.progress import console
    from clearway.training.runs import run_name

    chosen, overrides = split_arguments(recipe or [])
    demo = photos is None and dataset is None and pairs is None
    if demo:
        overrides = ["name=demo", *(DEMO_SETTINGS if chosen else []), *overrides]
        chosen = chosen or "demo"
    config, initial = option.config_and_weights(chosen, overrides, steps, start_from)
    if demo:
        console.print("No data given: this is a short demo on embedded photos. Use --photos DIR.")
        photos = demo_photos()
    from clearway.cluster.inputs import DataOptions
    from clearway.cluster.train import train

    data = DataOptions(photos, depth, dataset, pairs)
    result = train(config, data, initial, run_name(name, config.name), workers)
    emit(result, SUMMARY.format(**result), as_json)
