import pytest

from clearway import ClearwayError
from clearway.serving.settings import read_settings


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "site.yaml").write_text(text, encoding)
        return read_settings(str(tmp_path / "site.yaml"))

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_site_as_people_write_it(read, tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("PIER_PASSWORD", "a@b/c%41")
    site = read(
        """
        model: models:/harbour@champion
        size: 1280 x 720
        cameras:
          pier:
            source: rtsp://user:${PIER_PASSWORD}@camera/stream?key=${PIER_PASSWORD}
            publish:
          007:
            source: rtsp://user:ab/c#d@camera:554/stream
            model: default
            rate: 2.5
            skip_clear: no
            record: {to: s3://site/gate, every: 1h30m, keep: 14 days}
          no: clips/fog.mp4
        """,
        encoding,
    )
    pier, gate, clip = site.cameras.values()
    assert list(site.cameras) == ["pier", "007", "no"]
    assert pier.source == "rtsp://user:a%40b%2Fc%2541@camera/stream?key=a%40b%2Fc%2541"
    assert gate.source == "rtsp://user:ab%2Fc%23d@camera:554/stream"
    assert clip.source == f"{tmp_path}/clips/fog.mp4"
    assert (pier.publish, pier.size, pier.model) == (None, (1280, 720), site.model)
    assert (gate.rate, gate.skip_clear, pier.skip_clear) == (2.5, False, True)
    assert (gate.record.every, gate.record.keep) == (5400, 14 * 86400)
    assert site.models == ["models:/harbour@champion", "default"]
    assert "user" not in repr(site)


SOURCE = "source: 'rtsp://u:hunter2@c/s'"


@pytest.mark.parametrize(
    ("cameras", "message"),
    [
        (f"{{a: {{{SOURCE}, strenght: 1}}}}", "cameras.a.strenght'; did you mean 'strength'"),
        (
            f"{{a: {{{SOURCE}, record: {{to: x, keep: 14}}}}}}",
            "keep: expected a number with a unit",
        ),
        (
            f"{{a: {{{SOURCE}, record: {{to: x, keep: 1M}}}}}}",
            "keep: expected a number with a unit",
        ),
        (f"{{a: {{{SOURCE}, record: x}}}}", "record: expected keys and values"),
        (f"{{a: {{{SOURCE}, size: hd}}}}", "size: expected WIDTHxHEIGHT"),
        (f"{{a: {{{SOURCE}, rate: 0}}}}", "cameras.a.rate"),
        (f"{{a: {{{SOURCE}, publish: 'http://u:hunter2@r/s'}}}}", "publish: expected an rtsp://"),
        (f"{{a: {{{SOURCE}, publish: 'rtsp://u:hunter2@c/s'}}}}", "already in use"),
        (f"{{a: {{{SOURCE}}}, a: {{{SOURCE}}}}}", "'a' is set twice"),
        (f"{{'..': {{{SOURCE}}}}}", "a camera's name"),
        (f"[{{{SOURCE}}}]", "cameras: expected keys and values"),
        ("{a: {source: 'rstp://c/s?password=hunter2'}}", "source: expected a video file"),
        ("{a: {source: 'rtsp:/u:hunter2@c/s'}}", "source: expected a video file"),
        ("{a: {source: 'rtsp://u:${UNSET}@c/hunter2'}}", "a.source: .* UNSET is not set"),
        ("{a: }", "cameras.a.source: Field required"),
    ],
)
def test_a_mistake_is_named_without_the_password(read, cameras, message):
    with pytest.raises(ClearwayError, match=message) as caught:
        read(f"cameras: {cameras}")
    assert "site.yaml" in str(caught.value) and "hunter2" not in str(caught.value)
