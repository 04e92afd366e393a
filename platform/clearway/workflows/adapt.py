"""From a camera's recordings to a model for it: read, learn the view, fit the fog, train, prove."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from clearway.cluster.data import ray_map
from clearway.cluster.placement import place
from clearway.cluster.session import ray_session, require_lasting, require_shared
from clearway.config.recipes import load_config
from clearway.config.schema import Config
from clearway.datasets.demo import demo_photos
from clearway.datasets.manifest import (
    RECORDINGS,
    Manifest,
    Origin,
    commit_manifest,
    has_manifest,
    read_manifest,
)
from clearway.datasets.recordings import corrections, site
from clearway.datasets.recordings.examples import (
    example_tasks,
    plan_examples,
    scene_planes,
    scenes_among,
)
from clearway.datasets.recordings.frames import Frame, evenly, find_recordings, read_frames
from clearway.datasets.recordings.resemblance import (
    SPACE,
    FogDistance,
    changed_synthesis,
    sensor_with,
)
from clearway.datasets.recordings.seen import Seen, checksum
from clearway.datasets.recordings.site import Site
from clearway.datasets.recordings.sorting import hold_out
from clearway.datasets.recordings.truths import Teacher
from clearway.datasets.recordings.views import View, learn_view, noise_of, paired_views
from clearway.datasets.shards import shards_intact
from clearway.evaluation.recordings.cases import recording_cases
from clearway.evaluation.recordings.proof import left_out, prove
from clearway.evaluation.recordings.report import report_page
from clearway.evaluation.summary import score_files
from clearway.registry.catalog import find_version
from clearway.registry.client import connect, experiment_id
from clearway.registry.evaluations import log_evaluation
from clearway.registry.provenance import recordings_of
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.runtime.devices import choose_device
from clearway.runtime.progress import console, progress_bar
from clearway.runtime.records import digest
from clearway.sweeps.minimising import minimise
from clearway.training.runs import runs_root, weights_hash
from clearway.workflows.lineup import load_lineup
from clearway.workflows.recordings import Reading, read_recordings
from clearway.workflows.request import DataOptions
from clearway.workflows.train import check_run, train
from clearway_models.weights import Weights

REPORT, SORTING, SHEET = "report.html", "sorting.csv", "sorting.png"
FILES_PER_TASK, SCENES_TO_FIT = 16, 8


def adapt(
    recordings: str,
    sorting: str | None,
    config: Config,
    asked: Collection[str],
    initial: Weights,
    name: str,
    workers: int | None,
    device: str | None,
) -> dict[str, Any]:
    """Register a model for these recordings, or resume the run called `name`."""
    folder = storage.join(runs_root(), name)
    files = find_recordings(recordings, config.adapt.frames)
    given = corrections.read_corrections(sorting) if sorting else {}
    experiment_id(connect())  # A server that refuses must say so before minutes of work.
    with ray_session():
        check_run(config, initial, place(workers, device=device))
        require_shared(folder, files[0].uri)
        require_lasting(folder)

        per_task = min(FILES_PER_TASK, len(files) // 8 + 1)
        reading = read_recordings(recordings, files, given, partial(ray_map, per_task=per_task))
        corrections.check_names(given, reading.frames, sorting or "")
        hold_out(reading.frames)
        _show_sorting(reading.frames, folder)

        dataset, learnt = _examples(reading, config, asked, initial)
        config = config.model_copy(update={"synthesis": learnt.synthesis})
        result = train(config, DataOptions(dataset=dataset), initial, name, workers, device)
    return result | _prove(recordings, reading, learnt, result["model"], folder, device)


def _show_sorting(frames: Sequence[Frame], folder: str) -> None:
    for file, make in ((SHEET, corrections.contact_sheet), (SORTING, corrections.sorting_table)):
        if not storage.exists(uri := storage.join(folder, file)):  # The user may have edited it.
            storage.write_bytes(uri, make(frames))
    counts = [f"{sum(f.kind == kind for f in frames)} {kind}" for kind in corrections.KINDS]
    console.print(f"Frames: {', '.join(counts)}. See {storage.redact(storage.join(folder, SHEET))}")
    console.print(
        f"To correct that, edit {SORTING} beside it, and start again with --sorting FILE."
    )


def _examples(
    reading: Reading, config: Config, asked: Collection[str], initial: Weights
) -> tuple[str, Site]:
    """The dataset to train on. Its place follows from its inputs, so a rerun finds it again."""
    frames = [frame for frame in reading.frames if not frame.held_out]
    inputs = [(each.name, checksum(each), each.kind, each.held_out) for each in reading.frames]
    settings = [each.model_dump() for each in (config.data, config.synthesis, config.adapt)]
    fixed = sorted(key for key in asked if key.startswith("synthesis."))
    key = digest(inputs, settings, fixed, config.seed, weights_hash(initial))
    uri = storage.join(storage.state_root(), "datasets", key[:16])
    learnt = site.read_site(uri)
    if learnt and has_manifest(uri) and shards_intact(uri, read_manifest(uri).shards):
        return uri, learnt

    console.print("Learning each fixed view: its scene, captions, depth and noise.")
    groups = paired_views(frames)
    each_view = (
        ray_map(partial(learn_view, size=config.data.size), [*groups.values()]) if groups else []
    )
    views = {number: view for number, view in zip(groups, each_view, strict=True) if view}
    if learnt is None:
        learnt = _fit_simulation(frames, views, config, asked)
        site.write_site(uri, learnt)

    photos = storage.absolute(demo_photos())
    general = [storage.join(photos, file) for file in storage.list_files(photos)]
    config = config.model_copy(update={"synthesis": learnt.synthesis})
    plan = plan_examples(frames, views, general, config, load_config("default").synthesis)
    tasks, shards = list(example_tasks(uri, plan, config.seed)), []
    teacher = partial(_teacher, initial)
    with progress_bar("Making examples", len(tasks)) as report:
        for shard in ray_map(lambda task: task.run(teacher), tasks):
            shards.append(shard)
            report(len(shards))
    seen = Seen.of(reading.frames, reading.corrections)
    storage.write_bytes(storage.join(uri, RECORDINGS), seen.model_dump_json().encode())
    origin = Origin(data=config.data, synthesis=learnt.synthesis, photos=key)
    commit_manifest(uri, Manifest(origin=origin, shards=shards))
    return uri, learnt


def _teacher(weights: Weights) -> Teacher:
    return Restorer(weights.build(), "cpu").restore


def _fit_simulation(
    frames: Sequence[Frame], views: dict[int, View], config: Config, asked: Collection[str]
) -> Site:
    """Measures the noise, and searches the fog's ranges until it looks like the site's own."""
    size, foggy = config.data.size, [frame for frame in frames if frame.kind == "fog"]
    scenes = evenly(scenes_among(frames, views), SCENES_TO_FIT)
    noise = min(map(noise_of, read_frames(evenly(foggy or scenes or frames, 5), size)))
    learnt = Site.of(views, noise, changed_synthesis(config.synthesis, sensor_with(noise), asked))
    if not (foggy and scenes):
        return learnt
    console.print(
        f"Fitting simulated fog to {len(foggy)} real frames, in {config.adapt.trials} trials."
    )
    planes = [scene_planes(frame, views.get(frame.view), size) for frame in scenes]
    real = [frame.thumbnail for frame in evenly(foggy, 64)]
    distance = FogDistance(planes, real, learnt.synthesis, asked)
    point, least = minimise(distance, SPACE, config.adapt.trials, config.seed)
    return learnt.fitted(distance, point if least < distance(None) else None)


def _prove(
    recordings: str, reading: Reading, learnt: Site, model: str, folder: str, device: str | None
) -> dict[str, Any]:
    """Judges the model against the shipped one on the held-out frames, and writes the report."""
    client, chosen = connect(), choose_device(device)
    lineup = load_lineup([model, "default"], [], chosen)
    unseen = recordings_of(client, find_version(model)).unseen(reading.frames)
    data = recording_cases(recordings, reading.frames, unseen, learnt.synthesis)
    notes = left_out(reading.frames, data, learnt, reading.duplicates, reading.faults)
    proof = prove(lineup.models, data, chosen)

    page = report_page(proof, lineup.models, reading.frames, learnt, notes)
    storage.write_bytes(report := storage.join(folder, REPORT), page)
    if proof.scores and proof.summary:
        log_evaluation(
            client, proof.summary, score_files(proof.scores, proof.summary), lineup.versions
        )
    return {
        "verdict": proof.outcome,
        "headline": proof.verdict.headline,
        "report": storage.redact(report),
        "sorting": storage.redact(storage.join(folder, SORTING)),
        "frames": {kind: sum(f.kind == kind for f in reading.frames) for kind in corrections.KINDS},
        "scores": proof.summary["rows"] if proof.summary else [],
        "gates": [asdict(gate) for gate in proof.gates],
        "left_out": notes,
    }
