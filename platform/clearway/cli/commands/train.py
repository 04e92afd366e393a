from clearway.cli import training_options as option
from clearway.cli.output import JsonFlag, emit

SUMMARY = """\
Validation PSNR {input_psnr:.2f} -> {psnr:.2f} dB, SSIM {input_ssim:.3f} -> {ssim:.3f}
Before and after: {picture}
Registered {model}. Try: clearway restore PHOTO -o OUT --model {model}"""
IMPROVED = "The --from weights scored {start_psnr:.2f} dB, and training took that to {psnr:.2f}."
NOT_IMPROVED = "Training never beat the --from weights, so they are kept unchanged."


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
    device: option.Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model and register it. Given no data, run a short demo."""
    from clearway.training.runs import run_name
    from clearway.workflows.request import DataOptions, training_request
    from clearway.workflows.train import train

    data = DataOptions(photos, depth, dataset, pairs)
    config, data, initial = training_request(recipe or [], data, steps, start_from)
    result = train(config, data, initial, run_name(name, config.name), workers, device)
    lines = [SUMMARY]
    if "start_psnr" in result:
        lines.insert(0, IMPROVED if result["best_step"] else NOT_IMPROVED)
    emit(result, "\n".join(lines).format(**result), as_json)
