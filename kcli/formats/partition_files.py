"""The JSON files of reassignments, elections and deletions. Each is read whole or not at all."""

import json
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.text import read_text
from kcli.common.topic_partition import TopicPartition
from kcli.config.settings import INT_MAX, LONG_MAX
from kcli.formats.typed_json import tidied, unrepeated

T = TypeVar("T")

ANY_DIR = "any"
_NUMERIC = ("version", "partition", "offset", "replicas")


class Target(NamedTuple):
    replicas: list[int]
    log_dirs: list[str]


def read_plan(path: str) -> dict[TopicPartition, Target]:
    """`{"partitions": [{"topic": "t", "partition": 0, "replicas": [1], "log_dirs": ["any"]}]}`"""
    entries = _read(path, "partitions", lambda entry: (_partition(entry), _target(entry)))
    _refuse_repeats(path, (partition for partition, _ in entries))
    return dict(sorted(entries))


def read_topics(path: str) -> list[str]:
    """`{"topics": [{"topic": "t"}]}`"""
    topics = _read(path, "topics", _topic)
    _refuse_repeats(path, topics)
    return topics


def read_partitions(path: str) -> list[TopicPartition]:
    """`{"partitions": [{"topic": "t", "partition": 0}]}`"""
    partitions = _read(path, "partitions", _partition)
    _refuse_repeats(path, partitions)
    return partitions


def read_deletions(path: str) -> dict[TopicPartition, int]:
    """`{"partitions": [{"topic": "t", "partition": 0, "offset": 4}]}`"""
    entries = _read(path, "partitions", lambda entry: (_partition(entry), _offset(entry)))
    _refuse_repeats(path, (partition for partition, _ in entries))
    return dict(sorted(entries))


def plan_document(plan: Mapping[TopicPartition, Target]) -> dict[str, object]:
    partitions = [partition._asdict() | plan[partition]._asdict() for partition in sorted(plan)]
    return {"version": 1, "partitions": partitions}


def format_plan(plan: Mapping[TopicPartition, Target]) -> str:
    return json.dumps(plan_document(plan), separators=(",", ":"), ensure_ascii=False)


def _read(path: str, key: str, read_entry: Callable[[dict[str, Any]], T]) -> list[T]:
    try:
        document = json.loads(
            tidied(read_text(path)), object_pairs_hook=_object, parse_float=_number
        )
    except (ValueError, RecursionError) as error:
        raise KcliError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(document, dict) or not isinstance(document.get(key), list):
        raise KcliError(f'{path} must be a JSON object with a list called "{key}".')
    if document.get("version", 1) != 1:
        raise KcliError(f"{path} has version {document['version']!r}, and only 1 is known.")
    if not document[key]:
        raise KcliError(f'{path}: its list of "{key}" is empty.')
    entries = []
    for number, entry in enumerate(document[key], 1):
        try:
            if not isinstance(entry, dict):
                raise ValueError("it must be a JSON object")
            entries.append(read_entry(entry))
        except ValueError as error:
            raise KcliError(f'{path}, entry {number} of "{key}": {error}.') from None
    return entries


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return unrepeated([(key, _unquoted(v) if key in _NUMERIC else v) for key, v in pairs])


def _unquoted(value: object) -> object:
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    is_number = isinstance(value, str) and re.fullmatch(r" *-?[0-9]{1,19} *", value)
    return int(str(value)) if is_number else value


def _number(text: str) -> float:
    """`12.0` is whole. `1.200` and `1.2e11` may be thousands, or rounded, and are not."""
    return int(text[:-2]) if text.endswith(".0") else float(text)


def _topic(entry: dict[str, Any]) -> str:
    topic = entry.get("topic")
    if not isinstance(topic, str) or not 0 < len(topic) < 250 or not topic.isascii():
        raise ValueError('"topic" must be the name of a topic')
    return topic.strip()


def _partition(entry: dict[str, Any]) -> TopicPartition:
    topic = _topic(entry)
    if not _is_id(entry.get("partition")):
        raise ValueError(
            f'"partition" must be a whole number from 0, not {_shown(entry, "partition")}'
        )
    return TopicPartition(topic, entry["partition"])


def _offset(entry: dict[str, Any]) -> int:
    offset = entry.get("offset")
    if type(offset) is not int or not -1 <= offset <= LONG_MAX:
        shown = _shown(entry, "offset")
        raise ValueError(f'"offset" must be a whole number from 0, or -1 for the end, not {shown}')
    return offset


def _target(entry: dict[str, Any]) -> Target:
    replicas = entry.get("replicas")
    if not isinstance(replicas, list) or not replicas or not all(map(_is_id, replicas)):
        raise ValueError(f'"replicas" must list broker ids, not {_shown(entry, "replicas")}')
    if repeated := _repeats(replicas):
        raise ValueError(f'"replicas" names broker {repeated} more than once')
    log_dirs = entry.get("log_dirs", [ANY_DIR] * len(replicas))
    if not isinstance(log_dirs, list) or not all(isinstance(path, str) for path in log_dirs):
        raise ValueError(f'"log_dirs" must list paths or "any", not {_shown(entry, "log_dirs")}')
    if len(log_dirs) != len(replicas):
        raise ValueError(f'it has {len(replicas)} "replicas" but {len(log_dirs)} "log_dirs"')
    return Target(replicas, [ANY_DIR if d.strip().lower() == ANY_DIR else d for d in log_dirs])


def _is_id(value: object) -> bool:
    return type(value) is int and 0 <= value <= INT_MAX


def _shown(entry: dict[str, Any], key: str) -> str:
    return json.dumps(entry[key])[:100] if key in entry else "missing"


def _repeats(things: Iterable[Hashable]) -> str:
    return name_some(thing for thing, count in Counter(things).items() if count > 1)


def _refuse_repeats(path: str, things: Iterable[Hashable]) -> None:
    if repeated := _repeats(things):
        raise KcliError(f"{path} lists {repeated} more than once.")
