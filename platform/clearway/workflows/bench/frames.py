"""Times every model and peer on one frame of each size."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from clearway.runtime.timing import median_ms
from clearway.workflows.bench.measure import Row, Settings, isolated, peak_mb
from clearway.workflows.bench.samples import hazy_picture


class Subject(NamedTuple):
    name: str
    is_peer: bool
    compiled: bool

    def __str__(self) -> str:
        return f"{self.name} compiled" if self.compiled else self.name


def time_subject(subject: Subject, settings: Settings, on_device: bool) -> list[Row]:
    from clearway.restoration.acceleration import RECORD_AFTER
    from clearway.workflows.bench.subjects import Ours, Peer

    device = settings.device
    timed = (Peer if subject.is_peer else Ours)(subject.name, device, subject.compiled)
    warm_up = 1 if device == "cpu" else RECORD_AFTER + 2
    rows = []
    for size in settings.sizes:
        picture = hazy_picture(size)
        work = timed.on_device(picture) if on_device else timed.from_array(picture)
        timing = median_ms(work, settings.seconds, device, warm_up)
        rows.append(Row(str(subject), str(size), *timing, peak_mb(device), timed.notes(picture)))
    return rows


def rows(settings: Settings, on_device: bool = False) -> Iterator[Row]:
    """Peers go first, so that each row of a model can say how many times faster it is."""
    subjects = [Subject(name, True, False) for name in settings.peers]
    subjects += [Subject(name, True, True) for name in settings.compiled_peers]
    for name in settings.models:
        subjects.append(Subject(name, False, False))
        subjects += [Subject(name, False, True)] if settings.compile else []
    peers: list[Row] = []
    for subject in subjects:
        for row in isolated(time_subject, subject, settings, on_device):
            if subject.is_peer:
                peers.append(row)
                yield row
                continue
            speed_ups = {
                f"speed-up over {peer.subject}": peer.milliseconds / row.milliseconds
                for peer in peers
                if peer.case == row.case
            }
            yield replace(row, notes=row.notes | speed_ups)


def rows_on_device(settings: Settings) -> Iterator[Row]:
    return rows(settings, on_device=True)
