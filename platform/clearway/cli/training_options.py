"""The options that `simulate`, `train` and `tune` share."""

from typing import Annotated

import typer

Recipe = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[RECIPE] [KEY=VALUE]...",
        help="default, dadfnet, cross-consistency or a YAML file, then settings that override it.",
        show_default=False,
    ),
]
Photos = Annotated[str | None, typer.Option(metavar="DIR", help="A folder or URI of clear photos.")]
Depth = Annotated[
    str | None, typer.Option(metavar="DIR", help="Depth maps, named as the photos are.")
]
Dataset = Annotated[str | None, typer.Option(metavar="URI", help="A simulated dataset.")]
Pairs = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="Real pairs in hazy/ and clear/. Beside --photos or --dataset, for validation only.",
    ),
]
From = Annotated[
    str | None, typer.Option("--from", metavar="MODEL", help="Start from these weights.")
]
Name = Annotated[str | None, typer.Option(metavar="RUN", help="Using a name again resumes it.")]
Steps = Annotated[int | None, typer.Option(min=1, help="The run's length; stages scale with it.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="DDP workers. Default: one for each GPU, or one.")
]
Device = Annotated[
    str | None, typer.Option(help="cpu or cuda. Default: the GPUs, if there are any.")
]
