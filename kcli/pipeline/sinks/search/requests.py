"""Requests to Elasticsearch or OpenSearch. Executors send the bulk ones."""

import hashlib
import http.client
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import urllib3

from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sinks.keyed import KeyedRow, attempts
from kcli.pipeline.state.dead_letters import DeadLetter

TRY_AGAIN = (429, 502, 503, 504)
_REQUEST_S = 90
_LONGEST_ID = 512
_TOO_LARGE = 413
_BAD_DOCUMENT = (400, 409)


class Unreachable(PipelineError):
    pass


@dataclass(frozen=True)
class SearchIndex:
    """`url` has no credentials in it."""

    url: str
    name: str
    ca_file: str
    authorization: str = field(repr=False)

    def call(
        self, method: str, suffix: str = "", body: bytes | None = None, timeout_s: int = _REQUEST_S
    ) -> tuple[int, Any]:
        """Return the status, and the answer if it is JSON."""
        url = f"{self.url}/{quote(self.name, safe='')}{suffix}"
        headers = {
            "Content-Type": "application/x-ndjson" if suffix == "/_bulk" else "application/json"
        }
        headers |= {"Authorization": self.authorization} if self.authorization else {}
        try:
            # With no retries it follows no redirect, which would take the rows to another server.
            with urllib3.PoolManager(ca_certs=self.ca_file or None, retries=False) as pool:
                response = pool.request(method, url, body, headers=headers, timeout=timeout_s)
        except urllib3.exceptions.HTTPError as error:
            inner = error.__cause__ or error.args[-1]
            cause = getattr(inner, "strerror", None) or str(inner).strip()
            raise Unreachable(f"cannot reach the search server at {self.url}: {cause}.") from None
        try:
            return response.status, json.loads(response.data)
        except ValueError:
            return response.status, None

    def refusal(self, status: int, answer: Any) -> str:
        return (
            f"{self.url} answered {status} for the index '{self.name}': {_reason(status, answer)}"
        )


def index_all(
    index: SearchIndex, chunks: Iterable[list[KeyedRow]], *, keeps_groups: bool = False
) -> Iterator[DeadLetter]:
    for chunk in chunks:
        items = []
        for item in chunk:  # One bad id would fail the whole request.
            if 0 < len(item.key.encode()) <= _LONGEST_ID:
                items.append(item)
            elif keeps_groups:
                digest = hashlib.sha256(item.key.encode()).hexdigest()
                items.append(item._replace(key=f"sha256:{digest}"))
            else:
                yield item.rejected(f"a document's id must have 1 to {_LONGEST_ID} bytes")
        yield from _index(index, items)


def _index(index: SearchIndex, items: list[KeyedRow]) -> Iterator[DeadLetter]:
    cause = ""
    for _ in attempts():
        if not items:
            return
        try:
            status, answer = index.call("POST", "/_bulk", "".join(map(_action, items)).encode())
        except Unreachable as error:
            cause = str(error)
            continue
        if status == _TOO_LARGE:
            yield from _in_halves(index, items)
            return
        cause = index.refusal(status, answer)
        if status in TRY_AGAIN:
            continue
        if status != 200 or len((answer or {}).get("items", ())) != len(items):
            break
        items, rejected, cause = _sort_out(index, items, answer["items"])
        yield from rejected
        if not items:
            return
    raise PipelineError(f"Cannot index the rows: {cause}")


def _action(item: KeyedRow) -> str:
    target = f'{{"_id":{json.dumps(item.key)}}}'
    return f'{{"delete":{target}}}\n' if item.is_deleted else f'{{"index":{target}}}\n{item.row}\n'


def _in_halves(index: SearchIndex, items: list[KeyedRow]) -> Iterator[DeadLetter]:
    if len(items) == 1:
        yield items[0].rejected("the document is larger than the search server takes")
    else:
        yield from _index(index, items[: len(items) // 2])
        yield from _index(index, items[len(items) // 2 :])


def _sort_out(
    index: SearchIndex, items: list[KeyedRow], results: list[Any]
) -> tuple[list[KeyedRow], list[DeadLetter], str]:
    """Return the items to try again, the rejected ones, and why the former were put off."""
    again: dict[str, list[KeyedRow]] = {}
    rejected, cause = [], ""
    for item, each in zip(items, results, strict=True):
        result = each["delete" if item.is_deleted else "index"]
        status = result["status"]
        if status < 300 or result.get("result") == "not_found":
            again.pop(item.key, None)  # An older row must not come back over this one.
        elif status in TRY_AGAIN:
            again.setdefault(item.key, []).append(item)
            cause = index.refusal(status, result)
        elif status in _BAD_DOCUMENT and "index_closed" not in _reason(status, result):
            rejected.append(item.rejected(f"the index rejected the row: {_reason(status, result)}"))
        else:
            raise PipelineError(f"Cannot index the rows: {index.refusal(status, result)}")
    return [item for waiting in again.values() for item in waiting], rejected, cause


def _reason(status: int, answer: Any) -> str:
    error = answer.get("error") if isinstance(answer, dict) else None
    if isinstance(error, dict):
        return f"{error.get('type')}: {error.get('reason')}".partition("\n")[0]
    return str(error or http.client.responses.get(status, "no reason"))
