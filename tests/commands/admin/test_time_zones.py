"""A time with no zone decides no loss where it can be read in two ways."""

import re

import pytest

from tests.support.tools import run

# POSIX rules need no zone database.
TOKYO, NEW_YORK, LONDON = "JST-9", "EST5EDT,M3.2.0,M11.1.0", "GMT0BST,M3.5.0/1,M10.5.0"


def start_of(tools, topic):
    return tools.json("get-offsets", "--topic", topic, "--time", "earliest")[0]["offset"]


@pytest.mark.parametrize(
    ("zone", "typed", "local", "utc"),
    [
        (TOKYO, "1970-01-01 09:00:03", "1970-01-01T09:00:03+09:00", "1970-01-01T09:00:03Z"),
        (NEW_YORK, "2030-07-01", "2030-07-01T00:00:00-04:00", "2030-07-01T00:00:00Z"),
        (LONDON, "2030-10-27T01:30", "2030-10-27T01:30:00+01:00", "2030-10-27T01:30:00Z"),
    ],
)
def test_a_deletion_is_refused_with_both_readings(tools, topic, zone, typed, local, utc):
    tools.create(topic, [5])
    words = ("delete-records", "--topic", topic, "--before-time", typed)
    refusal = tools.run(*words, env={"TZ": zone}, status=2).stderr
    assert f"{local} for local time, or {utc} for UTC" in refusal
    assert start_of(tools, topic) == 0


def test_a_time_with_one_reading_deletes_just_that_far(tools, topic):
    tools.create(topic, [5])
    words = ("delete-records", "--topic", topic, "--before-time")
    refusal = tools.run(*words, "1970-01-01 09:00:02", env={"TZ": TOKYO}, status=2).stderr
    tools.run(*words, re.search(r"Write (\S+)", refusal)[1], env={"TZ": TOKYO})
    assert start_of(tools, topic) == 1
    tools.run(*words, "1970-01-01 00:00:03", env={"TZ": "UTC0"})
    assert start_of(tools, topic) == 2
    tools.run(*words, "1970-01-01 00:00:04", env={"TZ": LONDON})  # It is winter.
    assert start_of(tools, topic) == 3


@pytest.mark.parametrize("typed", ["20200131093000", "1580463000000000"])
def test_digits_that_are_not_milliseconds_delete_nothing(tools, topic, typed):
    tools.create(topic, [5])
    done = tools.run("delete-records", "--topic", topic, "--before-time", typed, status=2)
    assert ("centuries away" in done.stderr, start_of(tools, topic)) == (True, 0)


def test_a_look_up_stays_in_utc_and_shows_the_local_reading(tools, topic):
    tools.create(topic, [5])
    words = ("get-offsets", "--topic", topic, "--time", "1970-01-01T00:00:03")
    done = tools.run(*words, env={"TZ": TOKYO})
    assert (done.stdout, "1970-01-01T00:00:03+09:00" in done.stderr) == (f"{topic}:0:2\n", True)


@pytest.mark.parametrize("flag", ["--from-time", "--until-time"])
def test_a_copy_or_a_dump_does_not_guess_what_to_leave_behind(closed_port, flag):
    for words in (
        ["copy", "--from", closed_port, "--to", closed_port],
        ["dump", "--bootstrap-server", closed_port],
    ):
        done = run("kcli", *words, "--topic", "t", flag, "2030-01-31", env={"TZ": TOKYO}, status=2)
        assert "2030-01-31T00:00:00+09:00 for local time" in done.stderr


def test_a_pipeline_does_not_guess_where_to_start(tmp_path, closed_port):
    file = tmp_path / "job.yaml"
    file.write_text("sources:\n  orders:\n    start: 2030-01-31 09:30\nsink: {type: console}\n")
    words = ("kcli", "pipeline", "run", file, "--bootstrap-server", closed_port)
    done = run(*words, env={"TZ": TOKYO}, status=1)
    assert "job.yaml:3" in done.stderr and "2030-01-31T09:30:00+09:00" in done.stderr
