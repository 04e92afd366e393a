"""Pictures, models and a detector whose scores can be worked out by hand."""

import io
import json
import subprocess
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import torch
from PIL import Image

from clearway.cli.app import main
from clearway.evaluation.cases import CaseSet
from clearway.evaluation.metrics import METRICS
from clearway.evaluation.results import CaseScores, Evaluation
from clearway_models.weights import Weights

VEIL = 40  # Haze here adds this many levels, so subtracting them restores a photo exactly.


class Shift(torch.nn.Module):
    """A user's own module: subtracts `levels`, from veiled photos only if it is `careful`."""

    def __init__(self, levels, careful):
        super().__init__()
        self.levels, self.careful = levels, careful

    def forward(self, image):
        is_clear = image.min() < 55 / 255
        return image if self.careful and is_clear else image - self.levels / 255


def shift_weights(levels, careful=False):
    options = {"levels": levels, "careful": careful}
    return Weights("evaluation.samples:Shift", options, {}).to_bytes()


def shift_model(folder, levels):
    folder.mkdir(exist_ok=True)
    path = folder / f"shift{levels}.safetensors"
    path.write_bytes(shift_weights(levels))
    return str(path)


def psnr_of(levels_off):
    return 20 * np.log10(255 / levels_off)


def picture(seed=0, size=(48, 64)):
    return np.random.default_rng(seed).integers(50, 180, (*size, 3), np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")


def write_pairs(folder, veils=(VEIL,) * 3, names=None):
    for number, veil in enumerate(veils):
        name = names[number] if names else f"{number}.png"
        save(folder / "clear" / name, picture(number))
        save(folder / "hazy" / name, picture(number) + veil)
    return folder


def write_voc(path, objects, size=(64, 48)):
    path.parent.mkdir(parents=True, exist_ok=True)
    items = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for label, left, top, right, bottom in objects
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    path.write_text(f"<annotation>{sides}{items}</annotation>")


def write_detector(folder):
    """A real, tiny DETR that always reports a car in the middle half of the picture."""
    import transformers

    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"]
    )
    config = transformers.DetrConfig(
        backbone_config=backbone,
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        num_queries=1,
        id2label={0: "car", 1: "person"},
    )
    model = transformers.DetrForObjectDetection(config)
    with torch.no_grad():
        for head in (model.class_labels_classifier, model.bbox_predictor.layers[-1]):
            head.weight.zero_()
            head.bias.zero_()
        model.class_labels_classifier.bias[0] = 5
    model.save_pretrained(folder)
    size = {"shortest_edge": 48, "longest_edge": 64}
    transformers.DetrImageProcessor(size=size).save_pretrained(folder)
    return str(folder)


def write_labelled(folder):
    """Options naming two photos, on which that detector finds the one car and misses the person."""
    for number, objects in enumerate([[("Car", 16, 12, 48, 36)], [("pedestrian", 1, 1, 9, 20)]]):
        save(folder / "images" / f"{number}.png", picture(number) + VEIL)
        write_voc(folder / "voc" / f"{number}.xml", objects)
    return folder / "images", folder / "voc"


def written_scores(metric, **rows):
    """An evaluation from each row's score on each photo, with no picture or model."""
    cases = [
        CaseScores(f"{n}.png", str(n), {}, [], {row: {metric: rows[row][n]} for row in rows})
        for n in range(max(map(len, rows.values())))
    ]
    data = CaseSet("pairs", "/pairs", METRICS[metric].needs, len(cases), [].__iter__)
    return Evaluation(data, list(rows), [metric], cases)


def run(*arguments):
    """The command line in this process, which saves importing torch for every case."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def run_json(*arguments):
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def scores(*arguments):
    return run_json("evaluate", "--no-log", *arguments)
