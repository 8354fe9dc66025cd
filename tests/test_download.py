"""`surgsafe data download`, against a server on this machine."""

import io
import shutil
import stat
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from zipfile import ZipFile, ZipInfo

import pytest
from helpers import refusal, surgsafe

from surgsafe.data import download
from surgsafe.data.unpack import unpack
from surgsafe.errors import UserError


def zipped(files, links=()):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, target in links:
            member = ZipInfo(name)
            member.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(member, target)
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def server(phantom, monkeypatch):
    """Serves `body`. Each entry of `cuts` ends one response after that many bytes."""
    paths = (p for p in phantom.rglob("*") if p.is_file() and p.parent.name != "train_seg")
    files = {str(path.relative_to(phantom.parent)): path.read_bytes() for path in paths}
    body = zipped(files, [("endoscapes/train_seg", "25/train_2")])
    state = SimpleNamespace(body=body, cuts=[], starts=[], honours_ranges=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers["Range"][6:-1]) * state.honours_ranges
            state.starts.append(start)
            self.send_response(206 if state.honours_ranges else 200)
            self.send_header("Content-Length", len(state.body) - start)
            self.end_headers()
            self.wfile.write(state.body[start:][: state.cuts.pop(0) if state.cuts else None])

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        archive = download.Archive(f"http://127.0.0.1:{http.server_port}/e.zip", len(body))
        monkeypatch.setattr(download, "ARCHIVES", {"endoscapes": archive})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield state
        http.shutdown()


def test_it_shows_the_licence_unpacks_links_and_checks(server, tmp_path):
    output = surgsafe("data", "download", "endoscapes", tmp_path)
    assert "CC BY-NC-SA 4.0" in output
    assert output.endswith(f"No problems found.\n{tmp_path}/endoscapes\n")
    assert (tmp_path / "endoscapes/train_seg").is_symlink()
    assert not (tmp_path / "endoscapes.zip").exists()
    surgsafe("data", "download", "endoscapes", tmp_path)
    assert server.starts == [0]


@pytest.mark.parametrize(("honours_ranges", "last_start"), [(True, 3000), (False, 0)])
def test_a_dropped_download_goes_on_from_there(server, tmp_path, honours_ranges, last_start):
    server.cuts = [1000, 2000, 0, 0, 0]
    assert "3000 of" in refusal("data", "download", "endoscapes", tmp_path)
    assert not (tmp_path / "endoscapes").exists()
    server.honours_ranges = honours_ranges
    assert "No problems" in surgsafe("data", "download", "endoscapes", tmp_path)
    assert server.starts == [0, 1000, 3000, 3000, 3000, last_start]


def test_another_size_is_refused(server, tmp_path):
    server.body += b"\0"
    assert "not the archive of" in refusal("data", "download", "endoscapes", tmp_path)


def test_a_wrong_byte_fails_its_checksum(server, tmp_path):
    server.body = server.body.replace(b"cystic_plate", b"cystic_plato", 1)
    assert "Bad CRC" in refusal("data", "download", "endoscapes", tmp_path)
    assert not (tmp_path / "endoscapes").exists()


def test_too_little_space_is_refused_before_any_request(server, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=len(server.body)))
    assert "Make room" in refusal("data", "download", "endoscapes", tmp_path)
    assert server.starts == []


@pytest.mark.parametrize("name", ["../outside", "set/../../outside", "..\\outside"])
def test_no_file_lands_outside(tmp_path, name):
    (tmp_path / "a.zip").write_bytes(zipped({name: b"x"}))
    with pytest.raises(UserError, match="outside its folder"):
        unpack(tmp_path / "a.zip", tmp_path / "set")
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_no_link_leads_outside(tmp_path):
    links = [("up", ".."), ("absolute", str(tmp_path)), ("via", "here/.."), ("here", ".")]
    (tmp_path / "a.zip").write_bytes(zipped({"file": b"x"}, [*links, ("fine", "file")]))
    unpack(tmp_path / "a.zip", tmp_path / "set")
    assert sorted(path.name for path in (tmp_path / "set").iterdir()) == ["file", "fine", "here"]
