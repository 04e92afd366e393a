"""A segmenter and a captioner that the user names, to show what restoring changes for them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from clearway.media.hub import load_model, load_part
from clearway_models.errors import ClearwayError

# Each auto class of transformers, and its table of the configurations that it takes.
SEGMENTERS = {
    "AutoModelForUniversalSegmentation": "MODEL_FOR_UNIVERSAL_SEGMENTATION_MAPPING",
    "AutoModelForSemanticSegmentation": "MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING",
}
CAPTIONERS = {"AutoModelForImageTextToText": "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING"}
PROMPT, MOST_TOKENS = "Describe this photo in one sentence.", 60


class Segment(NamedTuple):
    label: str
    mask: np.ndarray


class Segmenter:
    """Panoptic where the model can be, and else semantic."""

    def __init__(self, name: str, device: torch.device) -> None:
        model = _model(name, SEGMENTERS, "segmenter", device)
        processor = load_part(name, "AutoImageProcessor", "segmenter")
        from transformers import ImageSegmentationPipeline

        self.name = name
        self.pipeline = ImageSegmentationPipeline(model, image_processor=processor, device=device)

    def __call__(self, image: Image.Image) -> list[Segment]:
        with _running(self.name, "segment"):
            found = self.pipeline(image)
        return [Segment(str(each["label"]), np.asarray(each["mask"]) > 0) for each in found]


class Captioner:
    """Decodes greedily, so that two captions differ only where their pictures do."""

    def __init__(self, name: str, device: torch.device) -> None:
        self.name, self.model = name, _model(name, CAPTIONERS, "captioner", device)
        self.processor = load_part(name, "AutoProcessor", "captioner")
        if not hasattr(self.processor, "image_processor"):  # An encoder and a decoder, joined.
            self.processor = load_part(name, "AutoImageProcessor", "captioner")
        self.tokenizer = load_part(name, "AutoTokenizer", "captioner")
        self.chats = bool(getattr(self.processor, "chat_template", None))
        if self.chats and hasattr(self.processor.image_processor, "do_image_splitting"):
            # Its tiles are for reading fine print, and each costs as much as the whole view.
            self.processor.image_processor.do_image_splitting = False

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> str:
        with _running(self.name, "caption"):
            inputs = self._inputs(image).to(self.model.device, self.model.dtype)
            (tokens,) = self.model.generate(
                **inputs,
                max_new_tokens=MOST_TOKENS,
                do_sample=False,
                num_beams=1,
                num_return_sequences=1,
            )
            if self.chats and not self.model.config.is_encoder_decoder:
                tokens = tokens[inputs["input_ids"].shape[1] :]  # It repeats the question.
            caption = " ".join(self.tokenizer.decode(tokens, skip_special_tokens=True).split())
        return f"{caption}…" if len(tokens) >= MOST_TOKENS else caption

    def _inputs(self, image: Image.Image) -> Any:
        if not self.chats:
            return self.processor(images=image, return_tensors="pt")
        content = [{"type": "image", "image": image}, {"type": "text", "text": PROMPT}]
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )


@dataclass(frozen=True)
class Applications:
    segmenter: Segmenter | None
    captioner: Captioner | None

    @property
    def names(self) -> dict[str, str]:
        """By what each model gives."""
        models = {"segments": self.segmenter, "captions": self.captioner}
        return {gives: model.name for gives, model in models.items() if model}


def load_applications(
    segmenter: str | None, captioner: str | None, device: torch.device
) -> Applications | None:
    """Each is tried on a blank picture, so that one which cannot run fails before the scoring."""
    if not (segmenter or captioner):
        return None
    if not find_spec("transformers"):
        raise ClearwayError(
            "--segmenter and --captioner need the detection extra: pip install '.[detection]'"
        )
    loaded = Applications(
        Segmenter(segmenter, device) if segmenter else None,
        Captioner(captioner, device) if captioner else None,
    )
    for model in (loaded.segmenter, loaded.captioner):
        if model:
            model(Image.new("RGB", (320, 240), "grey"))
    return loaded


def _model(name: str, auto_classes: Mapping[str, str], kind: str, device: torch.device) -> Any:
    config = load_part(name, "AutoConfig", kind)
    import transformers

    for auto_class, table in auto_classes.items():
        if type(config) in getattr(transformers, table):
            model = load_model(name, auto_class, kind)
            # Most CPUs are far slower in half precision.
            return model.float() if device.type == "cpu" else model.to(device)
    raise ClearwayError(f"{name}: not a {kind}: it is a '{config.model_type}' model")


@contextmanager
def _running(name: str, verb: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each model and processor raises its own.
        raise ClearwayError(f"{name}: cannot {verb} a picture: {error}") from error
