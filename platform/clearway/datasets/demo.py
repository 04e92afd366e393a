"""The colour photos that scikit-image and scikit-learn ship, as a folder to train on."""

from importlib.util import find_spec
from pathlib import Path

from clearway.runtime import storage

PHOTOS = {
    "skimage": [
        "data/astronaut.png",
        "data/chelsea.png",
        "data/coffee.png",
        "data/motorcycle_left.png",
        "data/rocket.jpg",
    ],
    "sklearn": ["datasets/images/china.jpg", "datasets/images/flower.jpg"],
}


def demo_photos() -> str:
    folder = storage.join(storage.state_root(), "demo-photos")
    for package, files in PHOTOS.items():
        spec = find_spec(package)  # Finds the files without the seconds that an import takes.
        assert spec is not None and spec.origin is not None
        for file in files:
            photo = Path(spec.origin).parent / file
            storage.write_bytes(storage.join(folder, photo.name), photo.read_bytes())
    return folder
