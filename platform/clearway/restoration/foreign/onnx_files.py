"""An ONNX file as a module from (N, 3, H, W) to the same, run by ONNX Runtime on the CPU."""

import os
import posixpath
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import Message
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from torch import Tensor, nn

from clearway.restoration.onnx_runtime import INPUT, NETWORK_KEY, OUTPUT, open_session
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


class OnnxModule(nn.Module):
    def __init__(self, uri: str) -> None:
        super().__init__()
        name = storage.label(uri)
        try:
            self.graph = _self_contained(uri)
            inputs = self.session.get_inputs()
        except ClearwayError:
            raise
        except Exception as error:  # ONNX Runtime's exceptions share no base class.
            raise ClearwayError(f"{name}: not an ONNX model that can be run ({error})") from error
        axes = inputs[0].shape if len(inputs) == 1 else []
        shape = [n if isinstance(n, int) and n > 0 else None for n in axes]
        self.channels_last = len(shape) == 4 and shape[1] != 3 and shape[3] == 3
        if self.channels_last:
            shape.insert(1, shape.pop())
        if len(shape) != 4 or shape[1] not in (3, None) or inputs[0].type not in TYPES:
            takes = ", ".join(f"{each.name}: {each.type} {each.shape}" for each in inputs)
            raise ClearwayError(
                f"{name}: must take one (N, 3, H, W) or (N, H, W, 3) of floats or uint8, "
                f"but takes {takes or 'nothing'}"
            )
        self.input, self.dtype = inputs[0].name, TYPES[inputs[0].type]
        self.batch, self.fixed_size = shape[0] or 1, (shape[2], shape[3])

    @cached_property
    def session(self) -> Any:
        return open_session(self.graph)

    def __getstate__(self) -> dict[str, Any]:
        """A session cannot be copied or sent to another node, so each copy opens its own."""
        return {key: value for key, value in super().__getstate__().items() if key != "session"}

    @property
    def exported_from(self) -> str | None:
        """The name of the network, if this is one of Clearway's own exports."""
        names = [self.input, *(each.name for each in self.session.get_outputs())]
        notes = self.session.get_modelmeta().custom_metadata_map
        return notes.get(NETWORK_KEY) if names == [INPUT, OUTPUT] else None

    @property
    def white(self) -> int:
        """In Clearway's own exports."""
        return 255 if self.dtype == np.uint8 else 1

    def forward(self, image: Tensor) -> list[Tensor]:
        image = image.permute(0, 2, 3, 1) if self.channels_last else image
        if self.dtype == np.uint8:
            if image.max() > 255.5 or image.min() < -0.5:
                raise ValueError("it takes uint8, which cannot hold the stated input_range")
            image = image.round()
        by_picture = []
        for picture in image.cpu().numpy():
            batch = np.repeat(picture[None], self.batch, 0).astype(self.dtype, order="C")
            outputs = self.session.run(None, {self.input: batch})
            by_picture.append([self._first_of(each) for each in outputs])
        return [torch.cat(each).to(image.device) for each in zip(*by_picture, strict=True)]

    def _first_of(self, output: np.ndarray) -> Tensor:
        first = torch.from_numpy(np.atleast_1d(output)[:1])
        is_last = first.ndim == 4 and first.shape[3] == 3
        if is_last and (self.channels_last or first.shape[1] != 3):
            return first.permute(0, 3, 1, 2)
        return first


def _self_contained(uri: str) -> bytes:
    """With the weights that it keeps in other files, so that ONNX Runtime opens none itself."""
    model = onnx.load_model_from_string(storage.read_bytes(uri))
    read = cache(lambda location: memoryview(storage.read_bytes(_beside(uri, location))))
    for tensor in filter(uses_external_data, _tensors(model)):
        place = ExternalDataInfo(tensor)
        tensor.raw_data = bytes(read(place.location)[place.offset :][: place.length])
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model.SerializeToString()


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """All of them. ONNX's own loader reads no bucket, and passes over sparse tensors."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                yield from _tensors(child)


def _beside(uri: str, location: str) -> str:
    folder = posixpath.dirname(storage.without_query(storage.absolute(uri)))
    file = storage.join(folder, location)
    inside = not (location.startswith("/") or ".." in location.split("/") or {*"\\%"} & {*location})
    if inside and storage.is_local(uri):
        inside = Path(os.path.realpath(file)).is_relative_to(os.path.realpath(folder))
    if not inside:
        raise ClearwayError(
            f"{storage.label(uri)}: keeps weights in '{location}', which leads out of its folder"
        )
    return file
