import json

import pytest

from clearway import ClearwayError
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.detection.labels import read_labels
from evaluation.samples import write_voc

SIZES = {"a.jpg": (64, 48), "b.jpg": (64, 48)}
EXPECTED = {"a.jpg": [Box("traffic light", 16, 12, 48, 24)], "b.jpg": []}
YOLO_LINE = "1 0.5 0.375 0.5 0.25\n"
NAMES = "names: [car, traffic light]"


def coco(**changes):
    images = [{"id": 7, "file_name": "val\\a.jpg"}, {"id": 0, "file_name": "b.jpg"}]
    annotation = {"image_id": 7, "category_id": 3, "bbox": [16, 12, 32, 12], **changes}
    categories = [{"id": 3, "name": "traffic light"}]
    return json.dumps({"images": images, "annotations": [annotation], "categories": categories})


def labels_in(root, files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        path = root / "labels" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding, newline=newline)
    return read_labels(str(root / "labels"), SIZES)


def test_voc(tmp_path):
    write_voc(tmp_path / "labels/a.xml", [(" traffic light ", 16, 12.0, 48, 24)])
    write_voc(tmp_path / "labels/B.XML", [], size=(0, 0))
    assert labels_in(tmp_path, {"README.txt": "Our labels"}) == EXPECTED


@pytest.mark.parametrize("saved_as", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": YOLO_LINE, "classes.txt": "car\ntraffic light\n\n"},
        {"a.txt": f"\n{YOLO_LINE}", "b.txt": "", "../data.yaml": "names: [no, traffic light]"},
        {"val/a.txt": YOLO_LINE, "data.yaml": "names:\n  0: car\n  1: traffic light"},
        {"a.txt": YOLO_LINE, "labels.txt": "car\ntraffic light"},
        {"a.txt": YOLO_LINE, "../fog.yaml": NAMES, "../hyp.yaml": "lr0: 0.01"},
        {"a.txt": "1 .25 .25 .75 .25 .75 .4 .5 .5 .25 .4", "data.yaml": NAMES},
        {"a.txt": f"{YOLO_LINE.strip()} .1 .1 .9 .9", "data.yaml": f"kpt_shape: [2, 2]\n{NAMES}"},
        {"instances.json": coco()},
    ],
)
def test_yolo_and_coco(tmp_path, files, saved_as):
    assert labels_in(tmp_path, files, *saved_as) == EXPECTED


def test_crowds_are_marked_in_a_coco_file_given_directly(tmp_path):
    (tmp_path / "coco.json").write_text(coco(iscrowd=1))
    assert read_labels(str(tmp_path / "coco.json"), SIZES)["a.jpg"][0].ignored


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": YOLO_LINE}, "add a classes.txt"),
        ({"a.txt": YOLO_LINE, "classes.txt": "car"}, "a.txt, line 1.*class 1 has no name"),
        ({"a.txt": "\n0 32 18 32 12", "classes.txt": "car"}, "line 2.*not pixels"),
        ({"a.txt": "0 0,5 0,5 0,1 0,1", "classes.txt": "car"}, "line 1.*0,5"),
        ({"a.txt": "0 nan .5 .1 .1", "classes.txt": "car"}, "line 1.*nan"),
        ({"a.txt": "0 .5 .5", "classes.txt": "car"}, "class x y width height"),
        ({"a.txt": YOLO_LINE, "a.xml": "<annotation/>"}, "both VOC"),
        ({"a.xml": "<annotation/>"}, "no labels for b.jpg"),
        ({"a.xml": "<annotation>", "b.xml": ""}, "a.xml: not VOC"),
        ({"a.xml": "<annotation><object/></annotation>", "b.xml": ""}, "no bndbox/xmin"),
        ({"1/a.xml": "", "2/a.xml": "", "b.xml": ""}, "a.jpg matches 1/a.xml, 2/a.xml"),
        ({"1.json": coco(), "2.json": coco()}, "one COCO file"),
        ({"1.json": coco(bbox=[9, 9, -4, 4])}, "annotation 1.*-4 by 4"),
        ({"1.json": coco(category_id=9)}, "annotation 1.*'9' is missing"),
        ({"a.txt": YOLO_LINE, "../1.yaml": NAMES, "../2.yaml": NAMES}, "1.yaml, .*2.yaml all name"),
        ({"a.txt": "0 .5 .5 .1 .1 .9", "classes.txt": "car"}, "line 1.*polygon"),
        ({"a.txt": "0 .1 .1 .5 nan .3 .3", "classes.txt": "car"}, "line 1.*nan"),
        ({"1.json": "[" * 100_000}, "1.json: not COCO"),
        ({"1.json": "[]"}, "1.json: not COCO"),
        ({"other.xml": ""}, "named after a photo"),
    ],
)
def test_faults_are_named(tmp_path, files, message):
    with pytest.raises(ClearwayError, match=message):
        labels_in(tmp_path, files)


def test_labels_for_a_resized_or_turned_photo_are_refused(tmp_path):
    write_voc(tmp_path / "a.xml", [], size=(48, 64))
    with pytest.raises(ClearwayError, match=r"48x64, but a.jpg is 64x48"):
        read_labels(str(tmp_path), {"a.jpg": (64, 48)})
