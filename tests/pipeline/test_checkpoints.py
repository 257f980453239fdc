"""Resuming, and refusing to."""

import pytest

import kcli
from tests.pipeline.support import (
    ORDER,
    committed,
    fill,
    orders,
    parquet_rows,
    run_once,
    send,
    settled_records,
    unordered,
    write_file,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("spark")]

PARQUET = {"type": "parquet", "path": "out"}


def test_a_recreated_topic_is_refused_until_a_reset(kcli_here, bootstrap, topic, group, tmp_path):
    fill(bootstrap, topic, orders(0, 5))
    sink = {"type": "topic", "topic": f"{topic}-out"}
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink=sink, group=group)
    run_once(path, bootstrap)
    send(bootstrap, topic, orders(5, 8))
    described = kcli_here("consumer-groups", "--describe", "--group", group).stdout
    assert described.splitlines()[-1].split()[:6] == [group, topic, "0", "5", "8", "3"]

    kcli_here("topics", "--delete", "--topic", topic)
    fill(bootstrap, topic, orders(100, 120))
    assert "recreated" in kcli_here("pipeline", "run", path, "--once", status=1).stderr
    assert "starts over" in kcli_here("pipeline", "reset", path).stderr
    assert committed(bootstrap, group) == 0
    assert run_once(path, bootstrap).rows_in == 20
    assert len(settled_records(bootstrap, f"{topic}-out")) == 25

    path.write_text(path.read_text().replace('"schema"', f'"topic": "{topic}-other", "schema"'))
    fill(bootstrap, f"{topic}-other", [])
    assert f"is for {topic}." in kcli_here("pipeline", "run", path, status=1).stderr


def test_a_topic_recreated_under_a_running_pipeline_stops_it(spark, bootstrap, topic, tmp_path):
    from kcli.pipeline import PipelineError, files
    from kcli.pipeline.runtime.streaming import RunListener

    def recreate(_):
        """The first batch has been read, and the second has not begun."""
        with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
            admin.topics.delete([topic])
        fill(bootstrap, topic, orders(100, 120))

    fill(bootstrap, topic, orders(0, 5))
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink={"type": "console"})
    properties = {"bootstrap.servers": bootstrap}
    with pytest.raises(PipelineError, match="recreated"):
        files.run(
            files.load(path), properties, lambda _: spark, RunListener(show=recreate), once=False
        )


def test_deleted_offsets_fail_the_run_unless_it_opts_out(kcli_here, bootstrap, topic, tmp_path):
    fill(bootstrap, topic, orders(0, 5))
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink=PARQUET)
    run_once(path, bootstrap)
    send(bootstrap, topic, [*orders(5, 12), b"bad"])
    delete_records(bootstrap, topic, before=9)
    errors = kcli_here("pipeline", "run", path, "--once", status=1).stderr
    assert f"Offsets 5 to 8 of {topic}-0" in errors

    write_file(tmp_path, sources={topic: {"schema": ORDER, "on_data_loss": "skip"}}, sink=PARQUET)
    with pytest.warns(UserWarning, match="Offsets 5 to 8"):
        assert run_once(path, bootstrap).dead_letters == 1
    assert unordered(parquet_rows(tmp_path / "out")) == unordered(orders(0, 5) + orders(9, 12))


def delete_records(bootstrap, topic, before):
    from confluent_kafka import TopicPartition
    from confluent_kafka.admin import AdminClient

    admin = AdminClient({"bootstrap.servers": bootstrap})
    for deletion in admin.delete_records([TopicPartition(topic, 0, before)]).values():
        deletion.result(60)


def test_client_properties_reach_the_connector(kcli_here, bootstrap, topic, tmp_path):
    fill(bootstrap, topic, orders(0, 1))
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink=PARQUET)
    config = tmp_path / "client.properties"
    config.write_text("auto.offset.reset=latest\ngroup.id=x\nmetrics.recording.level=LOUD\n")
    done = kcli_here("pipeline", "run", path, "--once", "--command-config", config, status=1)
    assert "LOUD for configuration metrics.recording.level" in done.stderr  # Java's words.
