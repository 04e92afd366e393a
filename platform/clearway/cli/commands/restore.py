"""`clearway restore`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from clearway.cli.device_option import Device
from clearway.cli.output import JsonFlag, emit
from clearway.runtime import storage


def command(
    inputs: Annotated[
        list[str], typer.Argument(help="Photos, videos, folders, buckets, cameras or streams.")
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            help="A folder, or for one input a file, FIFO, - or RTSP or RTMP address.",
        ),
    ],
    model: Annotated[
        str,
        typer.Option(
            help="default, dadfnet, cross-consistency, dark-channel, clahe, a models:/ URI, "
            "or a file: weights, an ONNX export, or YAML that describes a model from elsewhere."
        ),
    ] = "default",
    strength: Annotated[
        float, typer.Option(help="0 changes nothing, 1 restores fully, up to 2 exaggerates.")
    ] = 1.0,
    side_by_side: Annotated[
        bool,
        typer.Option("--side-by-side", help="Also save each photo or clip beside its original."),
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace outputs that exist. Never an input.")
    ] = False,
    skip_existing: Annotated[
        bool,
        typer.Option("--skip-existing", help="Keep the outputs that this model and strength made."),
    ] = False,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Spread the files over Ray. Implies --skip-existing.")
    ] = False,
    bits: Annotated[
        int | None, typer.Option(min=8, max=16, help="How many bits 16-bit PNGs and TIFFs use.")
    ] = None,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Make hazy or dark photos and video clear."""
    from clearway.workflows.restore import restore

    output = storage.STDOUT if output in ("/dev/stdout", "/dev/fd/1") else output
    summary = restore(
        inputs,
        output,
        model=model,
        strength=strength,
        side_by_side=side_by_side,
        overwrite=overwrite,
        skip_existing=skip_existing,
        cluster=cluster,
        bits=bits,
        scored=as_json,
        device=device,
    )
    with redirect_stdout(sys.stderr if output == storage.STDOUT else sys.stdout):
        emit(summary.as_json(), summary.as_text(), as_json)
    if summary.failures:
        raise typer.Exit(1)
