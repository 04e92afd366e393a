import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from clearway.config.recipes import load_config
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.datasets.shards import read_samples
from clearway_models.simulation.marks import find_marks

TEXT = "PIER 2   04-01-2027 08:15:22"
FONT = ImageFont.load_default(18)
MARKS = {
    "bare": lambda pen: pen.text((10, 8), TEXT, "white", FONT),
    "yellow": lambda pen: pen.text((300, 400), TEXT, "yellow", FONT),
    "outlined": lambda pen: pen.text((10, 8), TEXT, "white", FONT, stroke_width=1, stroke_fill=0),
    "banner": lambda pen: (
        pen.rectangle((0, 0, 640, 26), 0),
        pen.text((6, 3), TEXT, "white", FONT),
    ),
    "letterbox": lambda pen: [pen.rectangle((0, y, 640, y + 45), 0) for y in (0, 381)],
    "pillarbox": lambda pen: [pen.rectangle((x, 0, x + 60, 427), 0) for x in (0, 579)],
    "privacy mask": lambda pen: pen.rectangle((80, 120, 200, 210), 0),
}


def marked(kind):
    """A photo with the mark, as a JPEG leaves it, and where the mark is."""
    photo = data.rocket() // 2 + 50
    picture = Image.fromarray(photo)
    MARKS[kind](ImageDraw.Draw(picture))
    drawn = np.abs(np.array(picture).astype(int) - photo).max(2) > 45
    return cv2.imdecode(cv2.imencode(".jpg", np.array(picture))[1], cv2.IMREAD_COLOR), drawn


@pytest.mark.parametrize("kind", MARKS)
def test_a_mark_is_found_and_little_else(kind):
    photo, drawn = marked(kind)
    found = find_marks(photo)
    assert found[drawn].mean() > 0.85
    assert not found[cv2.dilate(drawn.astype(np.uint8), np.ones((21, 21))) == 0].any()


@pytest.mark.parametrize("photo", [data.coffee, data.rocket, data.chelsea, data.hubble_deep_field])
def test_a_plain_photo_has_none(photo):
    assert not find_marks(photo()).any()


def test_a_dataset_leaves_a_banner_unfogged_and_finds_the_sky_under_it(tmp_path):
    photo, _ = marked("banner")
    photo[27:] = np.linspace((120, 160, 220), (160, 190, 230), 400)[:, None]
    (tmp_path / "photos").mkdir()
    Image.fromarray(photo).save(tmp_path / "photos/pier.png")
    shares = ("caption", "logo", "mask", "bar")
    plain = [f"synthesis.overlays.{each}_share=0" for each in shares]
    config = load_config(
        None, [*plain, "synthesis.jpeg.share=0", "synthesis.h264.share=0", "data.draws=4"]
    )
    plan = plan_dataset(config, str(tmp_path / "photos"), None, str(tmp_path / "set"))
    build_dataset(plan)
    samples = list(read_samples(plan.uri, "train", ["low_hazy", "depth"]))
    assert len(samples) == 4
    for sample in samples:
        assert np.array_equal(sample.images["low_hazy"][:26], photo[:26])
        assert sample.images["depth"][40:100].min() > 8000
