import json
import signal
import sys
from pathlib import Path

import pytest

import kcli.ui
from kcli.ui.api import CALLS
from tests.support.tools import run
from tests.ui.support import serving

WRITES = {
    "control_node",
    "create_topic",
    "alter_topic",
    "delete_topic",
    "send_record",
    "reset_group",
}


@pytest.mark.parametrize("path", ["", "main.js", "api/view", "api/list_topics"])
def test_nothing_is_served_without_the_token(view, path):
    method, token = "POST" if "api" in path else "GET", view.root.strip("/")
    assert view.request(method, view.root + path, "{}")[0] == 200
    for wrong in ("/", f"/{token[:-1]}/", f"/{token}0/", f"/{'0' * 32}/", "/%ff%c3%a9/"):
        status, _, body = view.request(method, wrong + path, "{}")
        assert status == 403
        assert token.encode() not in body


def test_each_start_has_its_own_token(view, read_only_view):
    assert read_only_view.request("GET", view.root)[0] == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
    ],
    ids=str,
)
def test_only_the_views_own_page_can_write(view, seed, topic, headers, status):
    body = json.dumps({"topic": topic})
    assert view.request("POST", f"{view.root}api/create_topic", body, headers)[0] == status
    assert bool(seed.admin.topics.find([topic])) == (status == 200)


def test_a_link_cannot_make_a_call(view):
    assert view.request("GET", f"{view.root}api/create_topic?topic=t")[0] in (404, 405)


def test_responses_forbid_framing_and_foreign_content(view):
    _, headers, _ = view.request("GET", view.root)
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Referrer-Policy"] == "same-origin"


@pytest.mark.parametrize("path", ["../server.py", "%2e%2e/server.py", "..%2fserver.py"])
def test_only_the_static_folder_is_served(view, path):
    assert view.request("GET", view.root + path)[0] == 404


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_it_listens_on_loopback_alone(view):
    lines = "".join(table.read_text() for table in Path("/proc/net").glob("tcp*")).splitlines()
    listening = [words[1] for words in map(str.split, lines) if words[3] == "0A"]
    assert [a for a in listening if a.endswith(f":{view.port:04X}")] == [
        f"0100007F:{view.port:04X}"
    ]


def test_read_only_refuses_every_write_and_no_read(read_only_view):
    def is_refused(name):
        return "--read-only" in read_only_view.call(name, status=None).get("error", "")

    assert set(filter(is_refused, CALLS)) == WRITES


def test_no_script_can_make_markup_of_text():
    scripts = list(Path(kcli.ui.__file__).parent.rglob("*.js"))
    assert scripts
    assert [script.name for script in scripts if "HTML" in script.read_text()] == []


@pytest.mark.parametrize(
    "body",
    [b"", b"[", b"[]", b"\xff", b'{"topic": 1}', b'{"topic": "\\ud800"}'],
)
def test_a_malformed_call_is_refused(view, body):
    status, _, answer = view.request("POST", f"{view.root}api/describe_topic", body)
    assert status == 400
    assert json.loads(answer)["error"].startswith("Invalid request")


def test_a_huge_call_is_refused(view):
    assert view.request("POST", f"{view.root}api/send_record", b" " * (32 << 20) + b"0")[0] == 413


def test_ctrl_c_stops_it_quietly(bootstrap):
    with serving("--bootstrap-server", bootstrap) as view:
        view.call("list_topics")
        view.process.send_signal(signal.SIGINT)
        assert view.process.wait(30) in (0, 130)  # A background job starts out ignoring it.


def test_a_start_that_fails_says_why(view, bootstrap, tmp_path):
    taken = run("kcli", "ui", "--bootstrap-server", bootstrap, "--port", view.port, status=1)
    assert f"port {view.port}: it is in use" in taken.stderr
    assert "There is no cluster" in run("kcli", "ui", "--dir", tmp_path, status=1).stderr
    hide = "import sys; sys.modules['uvicorn'] = None; from kcli.commands.main import main; main()"
    assert "needs the extra [ui]" in run(sys.executable, "-c", hide, "ui", status=1).stderr
