"""Timings of the paths that users call, beside peers.

To add a suite, write a module here with `rows(settings) -> Iterator[Row]` and name it in `SUITES`.
"""

SUITES = {
    "network": "a uint8 frame that is already on the device",
    "array": "a uint8 array in and out",
    "folder": "a folder of mixed-size JPEGs, and each stage of it alone",
    "video": "a clip from file to file, beside its codecs alone",
    "training": "one training step of each recipe named by --model, beside a plain loop",
    "startup": "--help and one small photo, beside importing torch",
    "simulation": "photos to Parquet, beside a plain NumPy and OpenCV script",
    "train": "a run of each recipe through Ray, beside its step on a batch held in memory",
    "sweep": "a sweep of each recipe, beside its trials' training time",
}
LONG_SUITES = ("simulation", "train", "sweep")  # Each takes minutes, so it must be named.
