"""`clearway export`."""

from typing import Annotated

import typer

from clearway.cli.output import JsonFlag, emit


def command(
    output: Annotated[str, typer.Option("--output", "-o", help="The .onnx file or URI to write.")],
    model: Annotated[
        str, typer.Option(help="`default`, a weights file or URI, or a models:/ version.")
    ] = "default",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a model as ONNX for any picture size, checked against PyTorch."""
    from clearway.registry.resolve import load_weights
    from clearway.restoration.export import export_onnx

    result = export_onnx(load_weights(model), output, overwrite=overwrite)
    text = f"Wrote {result['output']}, within {result['max_difference']:.4f} grey levels of PyTorch"
    emit(result, text, as_json)
