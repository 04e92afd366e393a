"""What a registered version does under `mlflow.pyfunc.load_model` and `mlflow models serve`."""

import base64
import json
import re
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import PythonModel, PythonModelContext

import clearway
from clearway.media import photos
from clearway.media.photos import Photo
from clearway.registry.versions import WEIGHTS_KEY
from clearway.serving.photos import MAX_FILE_BYTES, MAX_REQUEST_PIXELS, cost_of, decode_within
from clearway_models.errors import ClearwayError

MAX_PICTURES = 64
MAX_JSON_PIXELS = 10_000_000  # As JSON numbers, a pixel takes a hundred bytes of memory.
EXPECTED = "send a list of base64 photo files, or an (N, H, W, 3) array of integers from 0 to 255"


def items_of(request: Any) -> Any:
    """The pictures in any of the shapes that MLflow's request formats arrive in."""
    if isinstance(request, pd.DataFrame):
        request = {name: column.tolist() for name, column in request.items()}
    if isinstance(request, dict) and len(request) == 1:
        (request,) = request.values()
    if isinstance(request, np.ndarray) and request.ndim == 0:
        request = request.item()
    if isinstance(request, str | bytes):
        request = [request]
    if not isinstance(request, list | tuple | np.ndarray) or len(request) == 0:
        raise ClearwayError(f"the request holds no pictures; {EXPECTED}")
    return request


def as_arrays(items: Sequence[Any] | np.ndarray) -> list[np.ndarray]:
    # Arrays from Python keep their own types, and may have any size and number.
    batches = [items] if isinstance(items, np.ndarray) else items
    limited = not all(isinstance(each, np.ndarray) and each.itemsize < 8 for each in batches)
    if limited:
        _check_count(items)
    arrays = [_as_array(item, f"picture {number}") for number, item in enumerate(items, 1)]
    if limited and sum(cost_of(each.shape) for each in arrays) > MAX_JSON_PIXELS:
        limit = f"{MAX_JSON_PIXELS / 1e6:g} megapixels"
        raise ClearwayError(f"the array is larger than the limit of {limit}; send photo files")
    return arrays


def decoded(items: Sequence[Any]) -> list[Photo]:
    _check_count(items)
    photos: list[Photo] = []
    pixels_left = MAX_REQUEST_PIXELS
    for number, item in enumerate(items, 1):
        name = f"picture {number}"
        photos.append(decode_within(_file_bytes(item, name), name, pixels_left))
        pixels_left -= cost_of(photos[-1].pixels.shape)
    return photos


def _check_count(items: Sequence[Any] | np.ndarray) -> None:
    if len(items) > MAX_PICTURES:
        raise ClearwayError(
            f"{len(items)} pictures are more than the limit of {MAX_PICTURES} a request"
        )


def _as_array(item: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(item)
    except ValueError:
        raise ClearwayError(f"{name}: its rows differ in length; {EXPECTED}") from None
    if array.ndim != 3 or array.shape[2] != 3 or not array.size:
        raise ClearwayError(f"{name}: has the shape {array.shape}; {EXPECTED}")
    if array.dtype.kind not in "iuf":
        raise ClearwayError(f"{name}: does not hold numbers; {EXPECTED}")
    if array.dtype.kind == "i":  # JSON has no uint8.
        if array.min() < 0 or array.max() > 255:
            raise ClearwayError(
                f"{name}: has values from {array.min()} to {array.max()}; {EXPECTED}"
            )
        return array.astype(np.uint8)
    return array


def _file_bytes(item: Any, name: str) -> bytes:
    if not isinstance(item, str | bytes):
        raise ClearwayError(f"{name}: is not a photo file, as the first one is; {EXPECTED}")
    if len(item) * (3 / 4 if isinstance(item, str) else 1) > MAX_FILE_BYTES:
        raise ClearwayError(f"{name}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if isinstance(item, bytes):
        return item
    try:
        # Browsers put a `data:` prefix in front, and the `base64` tool breaks lines.
        return base64.b64decode(re.sub(r"^data:[^,]*,|\s+", "", item), validate=True)
    except ValueError:
        raise ClearwayError(f"{name}: is not base64; {EXPECTED}") from None


class Refusal(MlflowException, ClearwayError):
    """HTTP 400 with the cause. MLflow hides the text of any other kind of exception."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, INVALID_PARAMETER_VALUE)
        self.cause = cause

    def serialize_as_json(self) -> str:
        # By now the server has put the whole request, megabytes of it, in front of `message`.
        return json.dumps({"error_code": self.error_code, "message": self.cause})


class ServedModel(PythonModel):
    """Answers in kind: arrays with arrays, files' bytes with bytes, and base64 with base64."""

    def load_context(self, context: PythonModelContext) -> None:
        self.restorer = clearway.load(context.artifacts[WEIGHTS_KEY])
        # The server gives each request a thread. One at a time keeps memory within the limit's.
        self.turn = threading.Lock()

    def predict(self, context: Any, model_input: np.ndarray, params: Any = None) -> Any:
        strength = (params or {}).get("strength", 1.0)
        try:
            with self.turn:
                return self._restore(items_of(model_input), strength)
        except ClearwayError as error:
            raise Refusal(str(error)) from None

    def _restore(self, items: Any, strength: float) -> Any:
        if not isinstance(items[0], str | bytes):
            restored = [self.restorer.restore(each, strength) for each in as_arrays(items)]
            stacked = isinstance(items, np.ndarray) and items.dtype != object
            return np.stack(restored) if stacked else restored
        files = [
            photos.encode_photo(photo.with_pixels(self.restorer.restore(photo.pixels, strength)))
            for photo in decoded(items)
        ]
        return [base64.b64encode(f).decode() for f in files] if isinstance(items[0], str) else files
