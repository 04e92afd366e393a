"""The checkpoint format: one safetensors file, replaced whole, with all that a resume needs."""

from dataclasses import dataclass, field

from torch import Tensor

from clearway.runtime import storage
from clearway.training.learner import within
from clearway_models.weights import pack_tensors, unpack_tensors

FORMAT_VERSION = 1
CHECKPOINT = "checkpoint.safetensors"
PICTURES = "before-after"  # The folder beside it that has each validation's, until the run ends.

Record = dict[str, float]  # Metrics by name, with their `step`.


@dataclass
class Checkpoint:
    step: int = 0
    learner: dict[str, Tensor] = field(default_factory=dict)
    history: list[Record] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)  # The EMA at the best validation.

    def save(self, folder: str) -> None:
        tensors = {**self.learner, **{f"best/{key}": value for key, value in self.best.items()}}
        data = pack_tensors(
            "checkpoint", FORMAT_VERSION, tensors, step=self.step, history=self.history
        )
        storage.write_bytes(storage.join(folder, CHECKPOINT), data)

    @classmethod
    def load(cls, folder: str) -> "Checkpoint":
        """The folder's checkpoint, or an empty one at step 0."""
        uri = storage.join(folder, CHECKPOINT)
        if not storage.exists(uri):
            return cls()
        tensors, notes = unpack_tensors("checkpoint", FORMAT_VERSION, storage.read_bytes(uri), uri)
        learner = {key: value for key, value in tensors.items() if not key.startswith("best/")}
        return cls(notes["step"], learner, notes["history"], within(tensors, "best/"))


def best_record(history: list[Record]) -> Record | None:
    validations = (record for record in history if "validation/psnr" in record)
    return max(validations, key=lambda record: record["validation/psnr"], default=None)
