"""kcli's declarations against the message specs that Apache Kafka's jars carry.

kio has neither the newest versions nor the records of the internal topics.
"""

import json
import re
import sys
import zipfile
from pathlib import Path

import pytest

from kcli.protocol import consumer, consumer_group_records, group_records, transaction_records
from kcli.protocol.schema import NEVER, fields_of
from tests.protocol.test_codec import requests
from tests.support.clusters import REFERENCE
from tests.support.tools import require, run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
COMMENTS = re.compile(r'("(?:[^"\\]|\\.)*")|//.*|/\*.*\*/')
KINDS = {
    "bool": "?",
    "int8": "b",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "int64": "q",
    "float64": "d",
    "uuid": "16s",
    "records": "records",
    "string": str,
    "bytes": bytes,
}
# By the spec's name: our class, and the versions of it that we read.
STORED = {
    "ConsumerProtocolSubscription": (consumer.Subscription, range(4)),
    "ConsumerProtocolAssignment": (consumer.Assignment, range(4)),
    "OffsetCommitKey": (group_records.OffsetCommitKey, [0]),
    "OffsetCommitValue": (group_records.OffsetCommitValue, range(5)),
    "GroupMetadataKey": (group_records.GroupMetadataKey, [0]),
    "GroupMetadataValue": (group_records.GroupMetadataValue, range(5)),
    "TransactionLogKey": (transaction_records.TransactionLogKey, [0]),
    "TransactionLogValue": (transaction_records.TransactionLogValue, range(2)),
} | {
    f"ConsumerGroup{name}": (cls, [0])
    for name, cls in {
        "MetadataKey": consumer_group_records.GroupKey,
        "MetadataValue": consumer_group_records.GroupValue,
        "MemberMetadataKey": consumer_group_records.PartKey,
        "MemberMetadataValue": consumer_group_records.MemberValue,
        "TargetAssignmentMetadataValue": consumer_group_records.TargetEpochValue,
        "TargetAssignmentMemberValue": consumer_group_records.TargetValue,
        "CurrentMemberAssignmentValue": consumer_group_records.CurrentValue,
        "RegularExpressionValue": consumer_group_records.RegexValue,
    }.items()
}


@pytest.fixture(scope="module")
def kafka_home():
    require("java", "mvn")
    return Path(run(*REFERENCE, "home", timeout=170).stdout.strip())


@pytest.fixture(scope="module")
def specs(kafka_home):
    found = {}
    for jar in kafka_home.rglob("kafka-*.jar"):
        with zipfile.ZipFile(jar) as archive:
            for name in archive.namelist():
                if re.fullmatch(r"common/message/\w+\.json", name):
                    found[Path(name).stem] = json.loads(
                        COMMENTS.sub(r"\1", archive.read(name).decode())
                    )
    return found


def versions(text):
    if text == "none":
        return range(0)
    first, _, last = text.removesuffix("+").partition("-")
    return range(int(first), NEVER if text.endswith("+") else int(last or first) + 1)


def default_of(field):
    given, kind = str(field.get("default", "")), field["type"]
    # For a version with no error message, None says so better than Kafka's empty string.
    if given in ("null", "None") or field["name"] == "ErrorMessage":
        return None
    if kind == "bool":
        return given.lower() == "true"
    if "int" in kind and kind in KINDS:
        return int(given or "0", 0)
    return {"string": given, "bytes": b"", "uuid": bytes(16), "float64": 0}.get(kind, [])


def differences(cls, declared, common, version, path):
    """Plain fields are paired by their place, and tagged ones by their tag."""
    ours = [field for field in fields_of(cls) if field.since <= version <= field.until]
    theirs = [
        field
        for field in declared
        if version in versions(field.get("versions") or field["taggedVersions"])
    ]
    our_plain = [field for field in ours if field.tag is None]
    their_plain = [field for field in theirs if "tag" not in field]
    if len(our_plain) != len(their_plain):
        yield f"{path} has {len(our_plain)} fields, not {len(their_plain)}"
        return
    pairs = list(zip(our_plain, their_plain, strict=True))
    our_tags = {field.tag: field for field in ours if field.tag is not None}
    for field in theirs:
        if "tag" in field and (mine := our_tags.pop(int(field["tag"]), None)):
            pairs.append((mine, field))
        elif "tag" in field:
            yield f"{path} skips the tag of {field['name']}"
    yield from (f"{path} adds the tag of {field.name}" for field in our_tags.values())
    for mine, field in pairs:
        place, kind = f"{path}.{field['name']}", field["type"].removeprefix("[]")
        is_list, is_struct = kind != field["type"], kind not in KINDS
        is_nullable = version in versions(field.get("nullableVersions", "none"))
        item = mine.kind[0] if isinstance(mine.kind, list) else mine.kind
        if is_list != isinstance(mine.kind, list) or not (is_struct or item == KINDS[kind]):
            yield f"{place} is {mine.kind}, not {field['type']}"
        elif is_struct:
            inner = field.get("fields") or common[kind]
            yield from differences(item, inner, common, version, place)
        if is_struct and not is_list and mine.tag is not None:
            if is_nullable != item.MARKED_IN_TAG:
                yield f"{place} has the wrong mark for null"
        elif is_nullable != (version >= mine.null_since):
            yield f"{place} is{' not' * is_nullable} nullable"
        # A default is seen only where the field can be absent.
        elif (mine.since or mine.until < NEVER or mine.tag is not None) and not (
            mine.default == default_of(field) or (is_struct and not is_list)
        ):
            yield f"{place} defaults to {mine.default!r}, not {default_of(field)!r}"


def compare(cls, spec, our_versions):
    common = {struct["name"]: struct["fields"] for struct in spec.get("commonStructs", ())}
    return {
        difference
        for version in our_versions
        for difference in differences(cls, spec["fields"], common, version, spec["name"])
    }


def test_requests_and_responses(specs):
    by_key = {(spec["type"], spec.get("apiKey")): spec for spec in specs.values()}
    found = set()
    for cls in requests():
        request, response = by_key["request", cls.API], by_key["response", cls.API]
        valid = versions(request["validVersions"])
        assert cls.VERSIONS[1] in valid, cls
        flexible = versions(request["flexibleVersions"])
        assert (flexible.start if flexible else NEVER) == cls.FLEXIBLE, cls
        shared = [version for version in valid if cls.VERSIONS[0] <= version <= cls.VERSIONS[1]]
        found |= compare(cls, request, shared) | compare(cls.RESPONSE, response, shared)
    assert sorted(found) == []


def test_stored_records(specs):
    found = set()
    for name, (cls, our_versions) in STORED.items():
        assert list(our_versions) == list(versions(specs[name]["validVersions"])), name
        found |= compare(cls, specs[name], our_versions)
    assert sorted(found) == [
        "TransactionLogValue adds the tag of last_producer_epoch",
        "TransactionLogValue skips the tag of NextProducerEpoch",  # Ours is always 0.
    ]


def test_the_generated_messages_are_current(kafka_home, tmp_path):
    def generated(root):
        folder = root / "kcli/protocol"
        files = [folder / "apis.py", *folder.glob("messages/*.py")]
        return {file.name: file.read_text() for file in files}

    run(sys.executable, ROOT / "scripts/generate_messages.py", kafka_home, tmp_path)
    assert generated(ROOT) == generated(tmp_path), "run `make generate`"
