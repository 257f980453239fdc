"""A checkpoint that a release wrote resumes whole. write_checkpoint.py made the archive."""

import json
import tarfile
from pathlib import Path

import pytest

import kcli
from tests.pipeline.support import checkpoint_of, fill, parquet_rows, send
from tests.pipeline.write_checkpoint import SALES, SQL, TOPIC, sale

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("spark")]

# The release made the same plan of this as of the source's options.
IN_CODE = f"""
def job(sales):
    rows = sales.withWatermark("at", "20 seconds").dropDuplicatesWithinWatermark(["id"])
    rows.createOrReplaceTempView("sales")
    return rows.sparkSession.sql({SQL!r})
"""


@pytest.fixture
def sales(bootstrap):
    fill(bootstrap, TOPIC, SALES, partitions=2)
    yield
    with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
        admin.topics.delete([TOPIC])


@pytest.mark.usefixtures("sales")
@pytest.mark.parametrize("in_code", [False, True], ids=["options", "withWatermark"])
def test_windows_duplicates_and_dead_letters_carry_over(kcli_here, bootstrap, tmp_path, in_code):
    with tarfile.open(Path(__file__).with_name("data") / "checkpoint-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    path = tmp_path / "pipeline.yaml"
    if in_code:
        (tmp_path / "job.py").write_text(IN_CODE)
        file = json.loads(path.read_text()) | {"sources": {"sales": {"topic": TOPIC}}}
        del file["sql"]
        path.write_text(json.dumps(file | {"python": "job.py:job"}))
    take_for_the_same_topic(bootstrap, checkpoint_of(path) / "kcli.json")
    repeated, late = SALES[3], sale(6, "00:20", "a", 32)
    later = [sale(7, "01:40", "a", 64), sale(8, "03:00", "a", 0), sale(9, "03:00", "b", 0)]
    send(bootstrap, TOPIC, [repeated, late, *later])

    kcli_here("pipeline", "run", path, "--once")
    rows = sorted(tuple(row.values()) for row in parquet_rows(tmp_path / "out"))
    assert rows == [(0, "a", 2, 5), (0, "b", 1, 2), (1, "a", 2, 72), (1, "b", 1, 16)]
    assert {type(total) for *_, total in rows} == {float}  # As that release inferred it.
    letters = kcli_here("pipeline", "dead-letters", path).stdout.splitlines()
    assert [json.loads(line)["value"] for line in letters] == ["cut sho", json.dumps(late)]


def take_for_the_same_topic(bootstrap, state_file):
    """The topic has been made anew, so it has another id."""
    with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
        ids = {TOPIC: admin.topics.find([TOPIC])[TOPIC].id}
    state_file.write_text(json.dumps(json.loads(state_file.read_text()) | {"topic_ids": ids}))
