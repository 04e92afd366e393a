"""An object detector from the Hugging Face hub or a folder."""

import os
from importlib.util import find_spec

import numpy as np
import torch

from clearway.evaluation.detection.boxes import Box
from clearway_models.errors import ClearwayError

LEAST_CONFIDENCE = 0.01  # Average precision needs the doubtful detections too.


class Detector:
    def __init__(self, name: str, device: torch.device, short_side: int | None = None) -> None:
        if not (find_spec("transformers") and find_spec("pycocotools")):
            raise ClearwayError("--boxes needs the extra: pip install 'clearway[detection]'")
        # Else transformers asks an online service to convert a pickled model.
        os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
            self.model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
        except Exception as error:  # The hub, safetensors and each model class raise their own.
            raise ClearwayError(f"{name}: cannot load it as a detector: {error}") from error
        if missing := loading["missing_keys"]:  # They would be left random.
            raise ClearwayError(f"{name}: not a whole detector: its weights lack {min(missing)}")
        self.model.to(device).eval()
        self.labels: dict[int, str] = self.model.config.id2label
        # DETR's own proportion of the long side to the short: 1333 to 800.
        self.resizing = (
            {"size": {"shortest_edge": short_side, "longest_edge": short_side * 5 // 3}}
            if short_side
            else {}
        )

    @torch.inference_mode()
    def __call__(self, picture: np.ndarray) -> list[Box]:
        inputs = self.processor(
            images=picture, input_data_format="channels_last", return_tensors="pt", **self.resizing
        )
        (found,) = self.processor.post_process_object_detection(
            self.model(**inputs.to(self.model.device)),
            threshold=LEAST_CONFIDENCE,
            target_sizes=[picture.shape[:2]],
        )
        return [
            Box(self.labels[label], left, top, right, bottom, confidence)
            for label, (left, top, right, bottom), confidence in zip(
                *(found[key].tolist() for key in ("labels", "boxes", "scores")), strict=True
            )
        ]
