"""The coordinator's decisions, with no broker."""

import itertools

import pytest

from kcli.broker.transactions import records, rules
from kcli.broker.transactions.metadata import (
    NO_PRODUCER,
    ProducerIdAndEpoch,
    TransactionMetadata,
    TxnState,
)
from kcli.broker.transactions.rules import LAST_EPOCH
from kcli.protocol.errors import ErrorCode, ProtocolError
from kcli.protocol.transaction_records import decode_key, decode_value, encode_key, encode_value

# Each line is an event, its answer, and the state after it. A producer is ID/EPOCH.
SCRIPTS = {
    "the old protocol keeps its epoch": """
        init -       NONE                         Empty 1/0
        commit 1/0   INVALID_TXN_STATE            Empty 1/0
        add 1/0      NONE                         Ongoing 1/0
        commit 1/0   NONE                         PrepareCommit 1/0
        commit 1/0   CONCURRENT_TRANSACTIONS      PrepareCommit 1/0
        abort 1/0    INVALID_TXN_STATE            PrepareCommit 1/0
        add 1/0      CONCURRENT_TRANSACTIONS      PrepareCommit 1/0
        init -       CONCURRENT_TRANSACTIONS      PrepareCommit 1/0
        marked -     NONE                         CompleteCommit 1/0
        commit 1/0   NONE                         CompleteCommit 1/0
        add 2/0      INVALID_PRODUCER_ID_MAPPING  CompleteCommit 1/0
    """,
    "version 2 tells a retry from the next ending": """
        init -       NONE                         Empty 1/0
        add 1/0      NONE                         Ongoing 1/0
        commit2 1/0  NONE                         PrepareCommit 1/1
        commit2 1/0  CONCURRENT_TRANSACTIONS      PrepareCommit 1/1
        marked -     NONE                         CompleteCommit 1/1
        commit2 1/0  NONE                         CompleteCommit 1/1
        abort2 1/0   INVALID_TXN_STATE            CompleteCommit 1/1
        commit2 1/1  INVALID_TXN_STATE            CompleteCommit 1/1
        add 1/0      PRODUCER_FENCED              CompleteCommit 1/1
        abort2 1/1   NONE                         PrepareAbort 1/2
        marked -     NONE                         CompleteAbort 1/2
        add 1/2      NONE                         Ongoing 1/2
        abort2 1/1   PRODUCER_FENCED              Ongoing 1/2
    """,
    "a zombie can neither return nor disturb its successor": """
        init -       NONE                         Empty 1/0
        add 1/0      NONE                         Ongoing 1/0
        init -       CONCURRENT_TRANSACTIONS      PrepareAbort 1/1
        commit 1/0   PRODUCER_FENCED              PrepareAbort 1/1
        marked -     NONE                         CompleteAbort 1/1
        init -       NONE                         Empty 1/2
        init 1/0     PRODUCER_FENCED              Empty 1/2
        abort2 1/1   PRODUCER_FENCED              Empty 1/2
        add 1/2      NONE                         Ongoing 1/2
        init 1/0     PRODUCER_FENCED              Ongoing 1/2
    """,
    "a producer that timed out may recover": """
        init -       NONE                         Empty 1/0
        add 1/0      NONE                         Ongoing 1/0
        deadline -   NONE                         PrepareAbort 1/1
        marked -     NONE                         CompleteAbort 1/1
        commit2 1/0  INVALID_TXN_STATE            CompleteAbort 1/1
        init 1/0     NONE                         Empty 1/1
        init 1/0     NONE                         Empty 1/1
    """,
    "an idle id is forgotten": """
        init -       NONE                         Empty 1/0
        deadline -   NONE                         Gone -
        add 1/0      INVALID_PRODUCER_ID_MAPPING  Gone -
        init 1/0     NONE                         Empty 2/0
    """,
    "epochs run out at a start": """
        jump 9/32765  NONE                        Empty 9/32765
        init 9/32765  NONE                        Empty 9/32766
        init 9/32766  NONE                        Empty 1/0
        init 9/32766  NONE                        Empty 1/0
        init -        NONE                        Empty 1/1
        init 9/32766  PRODUCER_FENCED             Empty 1/1
    """,
    "epochs run out at a commit": """
        jump 9/32766     NONE                     Empty 9/32766
        add 9/32766      NONE                     Ongoing 9/32766
        commit2 9/32766  NONE                     PrepareCommit 9/32767
        add 1/0          CONCURRENT_TRANSACTIONS  PrepareCommit 9/32767
        marked -         NONE                     CompleteCommit 1/0
        commit2 9/32766  NONE                     CompleteCommit 1/0
        add 1/0          NONE                     Ongoing 1/0
    """,
    "epochs run out at a timeout": """
        jump 9/32766    NONE                      Empty 9/32766
        add 9/32766     NONE                      Ongoing 9/32766
        deadline -      NONE                      PrepareAbort 9/32767
        marked -        NONE                      CompleteAbort 1/0
        abort2 9/32766  NONE                      CompleteAbort 1/0
    """,
}


def parse(text):
    return NO_PRODUCER if text == "-" else ProducerIdAndEpoch(*map(int, text.split("/")))


def step(txn, event, producer, new_id):
    match event:
        case "init":
            return rules.init(txn, 0, claimed=producer, timeout_ms=10, new_id=new_id)
        case "add":
            return rules.add(txn, 0, producer=producer, partitions=[("t", 0), ("u", 1)])
        case "commit" | "abort":
            return rules.end(txn, 0, producer=producer, commit=event == "commit")
        case "commit2" | "abort2":
            commit = event == "commit2"
            return rules.end_and_bump(txn, 0, producer=producer, commit=commit, new_id=new_id)
        case "marked":
            return ErrorCode.NONE, rules.complete(txn, 0)
        case "deadline":
            return ErrorCode.NONE, rules.expire(txn, 0, new_id)
        case "jump":
            return ErrorCode.NONE, TransactionMetadata(producer, 10, 0)


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name):
    txn, ids = None, itertools.count(1)
    for line in SCRIPTS[name].strip().splitlines():
        event, producer, answer, state, holder = line.split()
        error, txn = step(txn, event, parse(producer), ids.__next__)
        found = (txn.state.label, txn.producer) if txn else ("Gone", NO_PRODUCER)
        assert (error.name, *found) == (answer, state, parse(holder)), line
        if txn:
            assert txn.successor.epoch < LAST_EPOCH
            assert records.from_record(decode_value(encode_value(records.to_record(txn)))) == txn


def test_adding_a_partition_does_not_put_the_timeout_off():
    producer = ProducerIdAndEpoch(1, 0)
    _, txn = rules.add(
        TransactionMetadata(producer, 50, 0), 100, producer=producer, partitions=[("t", 0)]
    )
    _, txn = rules.add(txn, 140, producer=producer, partitions=[("t", 1), ("t", 0)])
    assert (rules.deadline_ms(txn, 9999), txn.partitions) == (150, (("t", 0), ("t", 1)))
    assert rules.add(txn, 145, producer=producer, partitions=[("t", 1)]).txn is txn


def test_unreadable_records_are_refused():
    value = records.to_record(TransactionMetadata(ProducerIdAndEpoch(1, 0), 10, 0, TxnState.EMPTY))
    assert (decode_key(encode_key("é")), decode_key(b"\0\x09more")) == ("é", None)
    for data in (encode_value(value)[:-4], b"\0\x02" + encode_value(value)[2:]):
        with pytest.raises(ProtocolError):
            decode_value(data)
    value.status = 42
    with pytest.raises(ProtocolError, match="42"):
        records.from_record(value)
