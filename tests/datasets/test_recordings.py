import shutil

import av
import numpy as np
import pytest
import torch

from clearway.config.recipes import load_config
from clearway.datasets.recordings import corrections
from clearway.datasets.recordings.examples import scene_planes
from clearway.datasets.recordings.frames import Frame, read_frames
from clearway.datasets.recordings.resemblance import FogDistance
from clearway.datasets.recordings.seen import Seen
from clearway.datasets.recordings.sorting import hold_out
from clearway.datasets.recordings.truths import real_pair
from clearway.datasets.recordings.views import aligned, edges, learn_view, paired_views, plate_of
from clearway_models.errors import ClearwayError
from clearway_models.simulation.settings import View
from clearway_models.simulation.views import cut_tiles
from sites import DISTANCE, HEIGHT, WIDTH, frame, read, save, view, write_site


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def learnt(folder):
    return learn_view(paired_views(read(folder).frames)[0], 576)


def days(frames, kind, held_out):
    return {each.day for each in frames if (each.kind, each.held_out) == (kind, held_out)}


def test_frames_are_sorted_and_whole_days_are_held_out(folder):
    frames = read(folder).frames
    assert all(each.name.endswith(f"_{each.kind}.png") for each in frames) and len(frames) == 22
    hold_out(frames)
    assert days(frames, "fog", False) == {"2026-03-01"}
    assert days(frames, "fog", True) == {"2026-03-02"}
    assert days(frames, "clear", True) and not days(frames, "clear", True) & days(
        frames, "clear", False
    )


def test_one_foggy_day_is_split_in_time_and_no_frame_of_its_trained_stretch_is_unseen(tmp_path):
    frames = read(write_site(tmp_path, foggy_days=(10,), clear_days=1)).frames
    hold_out(frames)
    assert [each.held_out for each in frames if each.kind == "fog"] == [False] * 7 + [True] * 3
    assert [each.held_out for each in frames if each.kind == "clear"] == [False, False, True]
    seen = Seen.model_validate_json(Seen.of(frames, {}).model_dump_json())
    save(tmp_path / "20260301_0730_between.png", frame(90, 0.6))
    save(tmp_path / "20260401_0730_later.png", frame(91, 0.6))
    (tmp_path / "20260301_0600_fog.png").rename(tmp_path / "renamed.png")
    unseen = {each.name for each in seen.unseen(read(tmp_path).frames)}
    assert unseen == {f.name for f in frames if f.held_out} | {"20260401_0730_later.png"}


def test_copies_and_broken_files_are_dropped_and_named(tmp_path):
    write_site(tmp_path, foggy_days=(), clear_days=1)
    shutil.copy(first := min(tmp_path.iterdir()), tmp_path / "copy.png")
    (tmp_path / "cut.png").write_bytes(first.read_bytes()[:900])
    (tmp_path / "junk.mp4").write_bytes(b"not a video")
    save(tmp_path / "blank.png", np.full((HEIGHT, WIDTH, 3), 16, np.uint8))
    reading = read(tmp_path)
    assert (len(reading.frames), reading.duplicates) == (3, 1)
    assert [fault.split(":")[0] for fault in reading.faults] == ["blank.png", "cut.png", "junk.mp4"]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_video_is_sampled_evenly_and_the_same_frames_are_read_again(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as file:
        stream = file.add_stream("libx264", 2, {"g": "8", "crf": "12", "preset": "veryfast"})
        stream.cctx.width, stream.cctx.height, scene = WIDTH, HEIGHT, view()
        for index in range(60):
            scene[:24, :24] = 4 * index
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, index // 4, 1))))
        file.mux(stream.encode())
    frames = read(tmp_path, most=3).frames
    pictures = read_frames(frames[::-1], 576)[::-1]
    shown = [rgb[4:20, 16:22].mean() / 4 for rgb in pictures]
    assert shown == pytest.approx([10, 30, 50], abs=1.1)
    assert [each.thumbnail[2:10, 8:11].mean() / 4 for each in frames] == pytest.approx(
        shown, abs=0.3
    )


@pytest.mark.parametrize(
    ("file", "camera", "day", "hour"),
    [
        ("quay/Meetterrein_20151009_0640.jpg", "quay", "2015-10-09", 6),
        ("2ux_1080_2022-07-16_11-26_output_0.webp", "", "2022-07-16", 11),
        ("2026/03/01/0700.jpg", "", "2026-03-01", 7),
        ("gate/ch01_20260301183000.mp4", "gate", "2026-03-01", 18),
        ("gate/monday/img_20261399.jpg", "gate", "gate/monday", None),
    ],
)
def test_a_path_tells_the_camera_and_the_time(file, camera, day, hour):
    found = Frame(file, "", None, np.zeros(1), 0, 0)
    assert (found.camera, found.day) == (camera, day)
    assert (found.time and found.time // 3600 % 24) == hour


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_a_sorting_saved_by_a_spreadsheet_corrects_frames(folder, tmp_path, delimiter, encoding):
    table = corrections.sorting_table(read(folder).frames).decode("utf-8-sig")
    edited = table.replace("1,fog,", "1, Skip ,", 1).replace(",", delimiter) + delimiter * 3
    (file := tmp_path / "sorting.csv").write_bytes(edited.encode(encoding))
    given = corrections.read_corrections(str(file))
    assert read(folder, given).corrections == {"20260301_0600_fog.png": "skip"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "columns 'frame' and 'kind'"),
        ("frame,kind\na.png,foggy", "unknown kind 'foggy'; did you mean 'fog'"),
        ("frame,kind\na.png,fog\na.png,clear", "both fog and clear"),
        ("frame,kind\na.png,fog", "not among the frames"),
    ],
)
def test_a_wrong_sorting_is_refused(tmp_path, text, cause):
    (file := tmp_path / "sorting.csv").write_text(text)
    with pytest.raises(ClearwayError, match=cause):
        corrections.check_names(corrections.read_corrections(str(file)), [], str(file))


def test_fog_reveals_transmission_depth_marks_and_noise(learnt):
    true = np.exp(-0.55 * DISTANCE[:, 0, 0]).reshape(12, -1).mean(1)
    found = learnt.foggy[0].transmission.reshape(12, -1).mean(1)
    assert found[6:] == pytest.approx(true[6:], abs=0.12)
    assert (np.diff(learnt.depth.reshape(6, -1).mean(1)[2:]) < 0).all()
    assert learnt.marks[:11].mean() > 0.9 and learnt.marks[20:].mean() < 0.02
    assert 0.5 < learnt.noise < 1.5


def test_a_swaying_camera_is_aligned_and_other_views_stay_apart(tmp_path):
    scene = view()
    moved = aligned(np.roll(frame(1, 0.6), (2, -3), (0, 1)), scene)
    assert np.array_equal(moved[20:-8, 8:-8], frame(1, 0.6)[20:-8, 8:-8])
    others = [scene, scene[:, ::-1], scene[::-1], view("flower.jpg"), scene[::-1, ::-1]]
    assert plate_of([np.ascontiguousarray(each) for each in others]) is None
    save(tmp_path / "a.png", frame(1))
    save(tmp_path / "b.png", frame(2, 0.6, scene=scene[:, ::-1]))
    assert not paired_views(read(tmp_path).frames)


def test_a_truth_is_clearer_but_adds_nothing_that_fog_hides(learnt):
    fog = learnt.foggy[-1]
    (rgb,) = read_frames([fog.frame], 576)
    near, far, plate = np.s_[-40:], np.s_[16:44], learnt.plate.astype(float)

    def detail(picture):
        ours, known = edges(picture)[far], edges(plate)[far]
        return abs((ours * known).sum() / (known * known).sum())

    for seed in range(6):
        seen, truth = real_pair(rgb, fog, learnt, lambda x: x, np.random.default_rng(seed))
        assert np.median(np.abs(truth - plate)[near]) < np.median(np.abs(seen - plate)[near]) / 2
        assert detail(truth) < 8 * detail(seen) + 0.03
        assert np.array_equal(truth[learnt.marks], rgb[learnt.marks])


def test_fog_like_the_sites_is_nearest_and_keys_that_the_user_set_stay(learnt):
    scenes = [scene_planes(learnt.made_from[0], learnt, 576)]
    real, base = [each.frame.thumbnail for each in learnt.foggy], load_config("adapt").synthesis
    distance = FogDistance(scenes, real, base, {"synthesis.weather.thickness"})
    like = {"density": 0.5, "thickness": 1, "spread": 1.5, "airlight": 0.75, "ground_share": 0.9}
    like["tint"] = 0.02
    assert distance(like) < min(
        distance(like | {"density": 0.03}), distance(like | {"airlight": 0.35})
    )
    assert distance.synthesis(like).weather.thickness == base.weather.thickness


def test_a_tile_is_unresampled_and_lies_where_its_place_says():
    rows, columns = torch.meshgrid(torch.arange(200), torch.arange(240), indexing="ij")
    plane = torch.stack([rows, columns, 0 * rows], -1).view(-1, 3).byte()
    layout, seeds = torch.tensor([[0, 200, 240]] * 16), torch.arange(16)
    batch = cut_tiles({"input": plane}, layout, seeds, 48, View(scale=(0.7, 1)))
    for tile, whole, place in zip(batch["input"], batch["whole"], batch["place"], strict=True):
        assert (255 * tile[0].diff(dim=0)).round().eq(1).all()
        assert (255 * tile[1].diff(dim=1)).abs().round().eq(1).all()
        row, column = ((place[:2] + place[2:] / 2) * whole.shape[1]).flatten().long()
        assert (255 * (whole[:, row, column] - tile[:, 24, 24])).abs().max() < 1.5
