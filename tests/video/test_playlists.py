"""HLS over HTTPS, which Python fetches for FFmpeg."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clearway import ClearwayError
from clearway.media.video.reader import open_video
from video.cameras import self_signed
from video.clips import panning, write_clip

COUNT = 30


@pytest.fixture
def address(tmp_path, monkeypatch):
    """Redirects to the playlist in `tmp_path`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file, status, headers = tmp_path / self.path.removeprefix("/moved/"), 200, {}
            data = file.read_bytes() if self.path.startswith("/moved/") and file.exists() else b""
            if self.path.startswith("/index.m3u8"):
                status, headers = 302, {"Location": "/moved/list.m3u8"}
            elif not data:
                status = 404
            elif part := self.headers["Range"]:
                first, last = map(int, part.removeprefix("bytes=").split("-"))
                status, data = 206, data[first : last + 1]
            self.send_response(status)
            for header in {**headers, "Content-Length": str(len(data))}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

    certificate, key = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"https://operator:hunter2@127.0.0.1:{server.server_port}/index.m3u8?key=t0ken"
        server.shutdown()


def publish(folder, **options):
    options |= {"hls_time": "0.4", "hls_list_size": "0"}
    path = folder / "list.m3u8"
    write_clip(path, panning(COUNT), format="hls", muxer_options=options, options={"g": "10"})


def frames_at(address):
    with open_video(address) as reader:
        return sum(1 for _ in reader.frames())


@pytest.mark.parametrize(
    "options", [{}, {"hls_flags": "single_file"}, {"hls_segment_type": "fmp4"}], ids=str
)
def test_every_frame_arrives_through_a_redirect(address, tmp_path, options):
    publish(tmp_path, **options)
    assert frames_at(address) == COUNT


def test_what_cannot_be_fetched_is_named_without_secrets(address, tmp_path):
    with pytest.raises(ClearwayError, match=r"^https://127.0.0.1:\d+: [\w :]*404$"):
        frames_at(address)
    publish(tmp_path, hls_enc="1", hls_enc_key="0" * 16, hls_enc_key_url=str(tmp_path / "a.key"))
    playlist = tmp_path / "list.m3u8"
    playlist.write_text(playlist.read_text().replace(f"{tmp_path}/", ""))
    with pytest.raises(ClearwayError, match="encrypted"):
        frames_at(address)
