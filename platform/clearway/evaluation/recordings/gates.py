"""The further gates on recordings: real fog, no painting, faint objects, and clear frames."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clearway.datasets.recordings.frames import evenly, read_frames
from clearway.datasets.samples import as_batch
from clearway.evaluation.gates import Gate
from clearway.evaluation.recordings.cases import SIZE, Recordings
from clearway.evaluation.recordings.likeness import ViewPictures
from clearway.evaluation.recordings.painting import PaintingTest, painting_test
from clearway.evaluation.scoring import Models
from clearway_models import metrics

PAINTING_FRAMES = 4
MOST_PAINTED = 0.1
LEAST_OF_ONE_OBJECT = 0.6  # Of the baseline's contrast. One object's measure is noisy.
UNTOUCHED_PSNR = 35.0


@dataclass(frozen=True)
class Checks:
    """What the gates judge by, beside the scores."""

    data: Recordings
    painting: list[PaintingTest]
    clear_psnr: Mapping[str, list[float]]  # By model, of each clear frame against itself.

    def gates(self, candidate: str, baseline: str) -> list[Gate]:
        gates = [_real_fog(self.data)]
        if self.painting:
            gates += [self._landmarks(candidate), self._faint_objects(candidate, baseline)]
        if self.data.clear:
            gates.append(self._clear_frames(candidate))
        return gates

    def _landmarks(self, candidate: str) -> Gate:
        shares = [share for test in self.painting for share in test.returned[candidate]]
        worst = max([0.0, *shares])
        finding = (
            f"{len(shares)} landmarks were wiped out of foggy frames, and at most {worst:.0%} of "
            f"one came back; it must be under {MOST_PAINTED:.0%}"
        )
        evidence = {"count": len(shares), "worst": worst}
        return Gate("no painting from memory", worst < MOST_PAINTED, finding, evidence)

    def _faint_objects(self, candidate: str, baseline: str) -> Gate:
        ours, theirs = (
            np.array([gain for test in self.painting for gain in test.gains[row]] or [1.0])
            for row in (candidate, baseline)
        )
        ratios = ours / theirs.clip(0.1)
        typical, worst = float(np.median(ratios)), float(ratios.min())
        finding = (
            f"{len(ratios)} faint objects pasted into fog have {typical:.2f} times the contrast "
            f"that {baseline} gives them, and the worst {worst:.2f}; that must be at least 1, "
            f"and {LEAST_OF_ONE_OBJECT:g}"
        )
        passed = typical >= 1 and worst >= LEAST_OF_ONE_OBJECT
        evidence = {"count": len(ratios), "median": typical, "worst": worst}
        return Gate("faint objects", passed, finding, evidence)

    def _clear_frames(self, candidate: str) -> Gate:
        # The mean of the errors, so that many untouched frames cannot hide a spoilt one.
        scores = np.array(self.clear_psnr[candidate])
        overall, worst = float(-10 * np.log10(np.mean(10 ** (-scores / 10)))), float(scores.min())
        finding = (
            f"{len(scores)} clear frames are kept at {overall:.1f} dB, the worst at {worst:.1f}; "
            f"together they must stay above {UNTOUCHED_PSNR:g}"
        )
        evidence = {"count": len(scores), "psnr": overall, "worst": worst}
        return Gate("clear frames", overall > UNTOUCHED_PSNR, finding, evidence)


def _real_fog(data: Recordings) -> Gate:
    finding = f"{data.count} foggy frames that it has not seen have a clear frame of their view"
    if data.simulated:
        finding = (
            "no foggy frame that it has not seen has a clear frame of its view to be judged by"
        )
    return Gate(
        "real fog", not data.simulated, finding, {"count": data.count * (not data.simulated)}
    )


def run_checks(models: Models, data: Recordings) -> Checks:
    painting = []
    for seed, case in enumerate(evenly(list(data.cases()), PAINTING_FRAMES)):
        seen = case.read()
        assert isinstance(seen, ViewPictures)
        painting.append(painting_test(case.name, seen.input, seen.truth, seen.marks, models, seed))
    clear = read_frames(data.clear, SIZE)
    kept = {
        row: [metrics.psnr(as_batch(restore(rgb)), as_batch(rgb)).item() for rgb in clear]
        for row, restore in models.items()
    }
    return Checks(data, painting, kept)
