"""The table of objectives: what one training step does."""

from clearway_models.objectives.adapt import AdaptObjective
from clearway_models.objectives.base import Objective
from clearway_models.objectives.cross_consistency import CrossConsistencyObjective, PairsObjective
from clearway_models.objectives.dadfnet import DADFNetObjective
from clearway_models.objectives.default import DefaultObjective

OBJECTIVES: dict[str, type[Objective]] = {
    "default": DefaultObjective,
    "adapt": AdaptObjective,
    "dadfnet": DADFNetObjective,
    "cross-consistency": CrossConsistencyObjective,
    "cross-consistency-pairs": PairsObjective,
}
