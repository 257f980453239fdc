"""franz-go's own integration tests."""

import os
import re

import pytest

from tests.interop.clients import BUILD_TIMEOUT_S, DRIVERS, go_client
from tests.support.tools import run

pytestmark = pytest.mark.slow

# Its own default is 500,000.
RECORDS = os.environ.get("KGO_TEST_RECORDS", "20000")
# All that use the given brokers, but for those of share groups. The rest use none, or dial
# addresses of their own.
TESTS = """
    TestAddRemovePartitions TestClient_Produce
    TestClient_ProduceLargeMessages TestConsumeMaxDecompressBatchBytes TestConsumeRegex
    TestConsumeTopicRetrieval TestConsumeTopicRetrieval_Many TestDirectPartitionPurge TestGroupETL
    TestGroupSimple TestHookPollStart TestIssue1034 TestIssue325 TestIssue337 TestIssue434
    TestIssue523 TestIssue648 TestIssue769 TestIssue810 TestIssue831 TestIssue865
    TestIssueFetchLargerThanBrokerMaxReadBytes TestIssueProduceBrokerTooOldFailsRecords
    TestIssueProduceSyncManualPartitionNegativeDoesNotPanic TestPauseIssue489 TestPauseIssueOct2023
    TestPing TestPooling TestTxnEtl TestUnknownGroupOffsetFetchPinned
""".split()  # noqa: SIM905
# It stops once two topics have given records, and wants its own two. With several brokers,
# __consumer_offsets, which it reads too, can answer before one of them.
ON_ONE_BROKER = ["Test848RegexBrokerResolves"]
# It skips any broker that lists Produce v2, as Kafka 4.4 does for librdkafka's sake.
SKIPS_ON_KAFKA_TOO = ["TestIssueProduceBrokerTooOldFailsRecords"]


@pytest.mark.timeout(2 * BUILD_TIMEOUT_S)
def test_franz_gos_own_tests_pass(new_cluster, tmp_path):
    go_client("franz-go", tmp_path)  # Checks for a recent Go, and builds what the tests share.
    program = tmp_path / "kgo.test"
    build = ("go", "test", "-c", "-vet=off", "-o", program, "github.com/twmb/franz-go/pkg/kgo")
    run(*build, cwd=DRIVERS / "go", env={"CGO_ENABLED": "0"}, timeout=BUILD_TIMEOUT_S)
    assert skipped(program, TESTS, new_cluster(brokers=3), 3) == SKIPS_ON_KAFKA_TOO
    assert skipped(program, ON_ONE_BROKER, new_cluster(), 1) == []


def skipped(program, tests, cluster, copies):
    """Run the tests, of which all others must pass."""
    settings = {"KGO_SEEDS": cluster.bootstrap, "KGO_TEST_RECORDS": RECORDS}
    settings["KGO_TEST_RF"] = str(copies)
    flags = ("-test.v", "-test.parallel=8", f"-test.run=^({'|'.join(tests)})$")
    done = run(
        program,
        *flags,
        f"-test.timeout={BUILD_TIMEOUT_S - 10}s",
        env=settings | {"KGO_LOG_LEVEL": "none"},
        status=None,
        timeout=BUILD_TIMEOUT_S,
    )
    for failed in re.findall(r"^--- FAIL: (\S+)", done.stdout, re.MULTILINE):
        said = re.findall(rf"^=== \w+ +{failed}\b.*\n((?: .*\n)*)", done.stdout, re.MULTILINE)
        pytest.fail(f"{failed}:\n{''.join(said)[-8000:]}")
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[:4000]
    skips = re.findall(r"--- SKIP: (\S+)", done.stdout)
    passed = re.findall(r"^--- PASS: (\S+)", done.stdout, re.MULTILINE)
    assert sorted(passed + skips) == sorted(tests)
    return skips
