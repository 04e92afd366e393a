"""On real clips: `python -m benchmarks.clips flicker|speed CLIP...`."""

import tempfile
from typing import Annotated

import typer

import clearway
from benchmarks.flicker import measure_flicker
from clearway.media.video.reader import open_video
from clearway.runtime.devices import choose_device
from clearway.runtime.timing import Size
from clearway.workflows.bench.measure import isolated
from clearway.workflows.bench.video import time_codecs, time_model, write_sample

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def flicker(
    clips: list[str],
    model: str = "default",
    device: str | None = None,
    frames: Annotated[int | None, typer.Option(min=2, help="Only the first ones.")] = None,
) -> None:
    """Change between frames after motion compensation, and jitter of mean brightness."""
    restorer = clearway.load(model, device)
    for clip in clips:
        scores = measure_flicker(restorer, clip, frames)
        print(clip)
        for version, values in scores.items():
            print(
                f"  {version:9}", ", ".join(f"{name} {each:.3g}" for name, each in values.items())
            )
        ratios = (
            f"{name} {scores['steadied'][name] / max(scores[base][name], 1e-9):.2f} x {base}"
            for name, base in (
                ("change", "single"),
                ("broad_change", "single"),
                ("jitter", "input"),
            )
        )
        print(f"  {'ratios':9}", ", ".join(ratios))


@app.command()
def speed(
    clip: str,
    model: str = "default",
    device: str | None = None,
    size: Annotated[str, typer.Option(help="The clip is resized to this first.")] = "960x540",
    frames: Annotated[
        list[int] | None, typer.Option(min=1, help="Length. Repeat it to compare peak memory.")
    ] = None,
) -> None:
    """End to end, beside decoding and encoding alone."""
    for count in frames or [200]:
        with tempfile.TemporaryDirectory() as folder:
            sample = f"{folder}/{size}.mp4"
            with open_video(clip) as reader:
                write_sample(sample, reader.frames(), Size.parse(size), count)
            print(*isolated(time_codecs, sample), sep="\n")
            print(isolated(time_model, model, sample, str(choose_device(device))))


if __name__ == "__main__":
    app()
