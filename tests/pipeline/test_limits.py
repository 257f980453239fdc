"""The arithmetic of running a pipeline, with no Spark."""

import json
import re

import pytest

from kcli import TopicPartition
from kcli.commands.pipeline.pipeline_views import ProgressLine
from kcli.common.errors import ConfigError
from kcli.pipeline import PipelineError, Totals, files
from kcli.pipeline.runtime.limits import DeadLetterLimit
from kcli.pipeline.state.checkpoint import Checkpoint
from kcli.pipeline.state.dead_letters import LATE, DeadLetter, by_reason
from tests.pipeline import support

PARTITION = TopicPartition("t", 0)


def letter(offset, reason="bad"):
    return DeadLetter("t", 0, offset, None, b"", reason)


def take(limit, span, dead, *, records=None, reason="bad", number=0):
    letters = [letter(offset, reason) for offset in dead]
    limit.count(letters, {PARTITION: span}, len(span) if records is None else records)
    limit.enforce(lambda: False)
    limit.accept(number)


@pytest.fixture
def live(tmp_path):
    return DeadLetterLimit(None, Checkpoint(str(tmp_path)), once=False)


@pytest.mark.parametrize("size", [1, 7, 300, 5000])
def test_most_of_the_last_thousand_fail_whatever_the_batch_size(live, size, monkeypatch):
    monkeypatch.setattr(Checkpoint, "write_note", lambda *_: None)
    for first in range(0, 2500, size):
        span = range(first, min(first + size, 2500))
        take(live, span, [offset for offset in span if offset >= 2000])
    with pytest.raises(PipelineError, match="501 of the last 1,000"):
        take(live, range(2500, 2501), [2500])


def test_old_dead_letters_are_forgiven(live):
    take(live, range(500), range(500))
    take(live, range(500, 1500), [])
    take(live, range(1500, 2000), range(1500, 2000))


def test_a_large_batch_that_ends_well_is_still_mostly_dead(live):
    with pytest.raises(PipelineError, match="3,000 of a batch's 5,000"):
        take(live, range(5000), range(3000))


def test_the_markers_of_transactions_are_not_records(live):
    with pytest.raises(PipelineError, match="1,000 of the last"):
        take(live, range(2000), range(0, 2000, 2), records=1000)


def test_late_rows_and_retried_letters_do_not_count(tmp_path):
    strict = DeadLetterLimit(0, Checkpoint(str(tmp_path)), once=True)
    take(strict, range(2000), range(2000), reason=LATE)
    take(strict, range(2000, 2001), range(2000))
    with pytest.raises(PipelineError, match="offset 2001 of t-0"):
        take(strict, range(2001, 2002), [2001])


def test_a_batch_that_is_run_again_counts_once(live, tmp_path):
    take(live, range(400), range(400))
    take(DeadLetterLimit(None, Checkpoint(str(tmp_path)), once=False), range(400), range(400))


@pytest.mark.parametrize(("given", "most"), [(0, 0), ("25", 25), ("12.5%", 125), ("100%", 1000)])
def test_the_limit_is_a_number_or_a_percentage(tmp_path, given, most):
    document = {"sources": {"t": {}}, "sink": {"type": "console"}}
    path = support.write_file(tmp_path, **document, max_dead_letters=given)
    assert files.load(path).settings.max_dead_letters == most
    with pytest.raises(ConfigError, match="max_dead_letters"):
        files.load(support.write_file(tmp_path, **document, max_dead_letters=f"-{given}"))


def test_reasons_that_differ_only_in_their_values_are_one():
    reasons = ["'a1' is \"x\", not INT", "'a1' is \"y\", not INT", "'a2' is \"y\", not INT"]
    reasons += ["byte 3 is not UTF-8", "byte 14 is not UTF-8"]
    assert by_reason(letter(0, reason) for reason in reasons) == {
        "'a1' is ..., not INT": 2,
        "'a2' is \"y\", not INT": 1,
        "byte ... is not UTF-8": 2,
    }


def test_a_log_gets_a_progress_line_now_and_then(capsys, monkeypatch):
    line = ProgressLine(once=False)
    for second in range(1, 100):
        monkeypatch.setattr("time.monotonic", lambda second=second: second)
        line.report(Totals(rows_in=50 * min(second, 15), lag=7))
    monkeypatch.undo()
    out, err = capsys.readouterr()
    assert not out
    assert re.sub(r"(?m)^\d{4}-\S+Z ", "", err).splitlines() == [
        "550 rows in, 0 out, 0 dead letters, lag 7, 50 rows/s",
        "750 rows in, 0 out, 0 dead letters, lag 7, 20 rows/s",
        "750 rows in, 0 out, 0 dead letters, lag 7, 0 rows/s",
    ]


def test_letters_that_an_old_checkpoint_left_in_a_topic(kcli_here, bootstrap, topic, tmp_path):
    support.fill(bootstrap, topic, [b"ours", b"unread"])
    support.create(bootstrap, f"{topic}-bad")
    for name, offset, value in (
        (topic, 0, b"ours"),
        ("other", 0, b"theirs"),
        (topic, 1, b"unread"),
    ):
        facts = {"topic": name, "partition": 0, "offset": offset, "reason": "bad"}
        headers = [(f"kcli.{fact}", str(text).encode()) for fact, text in facts.items()]
        support.send(bootstrap, f"{topic}-bad", [value], headers=headers)
    document = {"sources": {topic: {}}, "sink": {"type": "console"}, "dead_letters": f"{topic}-bad"}
    path = support.write_file(tmp_path, **document)
    folder = Checkpoint(str(support.checkpoint_of(path))).folder
    folder.write("kcli.json", '{"version": 1, "id": "0123456789ab", "has_ledger": true}')
    folder.write("spark/offsets/0", "v1\n{}\n" + json.dumps({topic: {"0": 1}}))
    folder.write("spark/commits/0", "v1\n{}")
    assert json.loads(kcli_here("pipeline", "dead-letters", path).stdout)["value"] == "ours"
    status = json.loads(kcli_here("pipeline", "status", path, "--output", "json").stdout)
    assert (status["state"], status["lag"], status["dead_letters"]) == ("stopped", 1, 1)
