from clearway.cli import training_options as option
from clearway.cli.output import JsonFlag, emit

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
    from clearway.cli.training_request import training_request
    from clearway.cluster.inputs import DataOptions
    from clearway.cluster.train import train
    from clearway.training.runs import run_name

    data = DataOptions(photos, depth, dataset, pairs)
    config, data, initial = training_request(recipe or [], data, steps, start_from)
    result = train(config, data, initial, run_name(name, config.name), workers)
    emit(result, SUMMARY.format(**result), as_json)
