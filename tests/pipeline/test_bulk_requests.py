"""The answers of an overloaded search server, which a real one cannot be made to give on cue."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import tests.pipeline.support  # noqa: F401 (it skips these if the extra is missing)
from kcli.pipeline import PipelineError
from kcli.pipeline.sinks.keyed import KeyedRow
from kcli.pipeline.sinks.search.requests import SearchIndex, index_all


def index_through(answers, keys):
    """Each answer is a status for the whole request, or a list of them for its items."""
    stored = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
            answer, items = answers.pop(0), []
            for index, status in enumerate(answer if isinstance(answer, list) else ()):
                items.append({"index": {"status": status, "error": {"type": "t", "reason": "r"}}})
                if status < 300:
                    stored[json.loads(lines[2 * index])["index"]["_id"]] = int(lines[2 * index + 1])
            self.send_response(200 if items else answer)
            self.end_headers()
            self.wfile.write(json.dumps({"items": items}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            index = SearchIndex(f"http://127.0.0.1:{server.server_port}", "i", "", "")
            items = [KeyedRow(key, str(n), ("t", 0, n)) for n, key in enumerate(keys)]
            rejected = [letter.offset for letter in index_all(index, [items])]
        finally:
            server.shutdown()
    assert not answers
    return stored, rejected


def test_429_is_retried_for_a_request_and_for_an_item():
    answers = [429, 503, [201, 429, 400], [429], [201]]
    assert index_through(answers, "abc") == ({"a": 0, "b": 1}, [2])


def test_a_retry_does_not_undo_a_later_row():
    assert index_through([[429, 200, 429], [201]], "aab") == ({"a": 1, "b": 2}, [])


def test_a_request_that_is_too_large_is_split():
    assert index_through([413, [201], 413], "ab") == ({"a": 0}, [1])


@pytest.mark.parametrize("answer", [401, [403]])
def test_a_refusal_that_is_not_the_rows_fault_fails_the_batch(answer):
    with pytest.raises(PipelineError, match="answered 40"):
        index_through([answer], "a")
