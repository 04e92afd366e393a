"""`clearway export`."""

from typing import Annotated, Literal

import typer

from clearway.cli.output import JsonFlag, emit


def command(
    output: Annotated[str, typer.Option("--output", "-o", help="The .onnx file or URI to write.")],
    model: Annotated[
        str, typer.Option(help="`default`, a weights file or URI, or a models:/ version.")
    ] = "default",
    size: Annotated[
        str | None, typer.Option(help="WIDTHxHEIGHT, for a batch of one. Any size if not given.")
    ] = None,
    uint8: Annotated[
        bool, typer.Option("--uint8", help="Take and give uint8 (batch, height, width, 3).")
    ] = False,
    precision: Annotated[
        Literal["fp32", "fp16", "int8"], typer.Option(help="Of the layers, not of the input.")
    ] = "fp32",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a model as ONNX, checked against PyTorch."""
    from clearway.registry.resolve import load_weights
    from clearway.restoration.export import export_onnx
    from clearway.restoration.onnx_graph import Interface
    from clearway.runtime.timing import Size

    interface = Interface(None if size is None else Size.parse(size), uint8)
    result = export_onnx(load_weights(model), output, interface, precision, overwrite=overwrite)
    text = f"Wrote {result['output']}, within {result['max_difference']:.2g} grey levels of PyTorch"
    emit(result, text, as_json)
