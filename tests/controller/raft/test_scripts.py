"""Plays the files in scripts/. A line is a command, and the indented lines below are its output.

Each public method of `Script` is a command. `3@2` is the place with index 3 and term 2. A log is
shown as its entries' terms, after its snapshot's place in brackets. `1>2` is a link.
"""

import re
from pathlib import Path

import pytest

from kcli.controller.raft import core
from kcli.controller.raft.core import MessageType
from kcli.controller.raft.log import NOBODY, RaftLog, Write
from kcli.protocol.internal.control import RaftEntry
from tests.controller.raft.voters import TIMEOUT_MS, Voters

SCRIPTS = sorted((Path(__file__).parent / "scripts").glob("*.txt"))
TICK_MS = 10
MOST_HOPS = 100


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_script(path, monkeypatch):
    script, text = Script(monkeypatch), path.read_text()
    for step in re.finditer(r"^(\w.*)\n((?: +.*\n)*)", text, re.MULTILINE):
        command, *words = step[1].split()
        where = f"{path.name}:{len(text[: step.end(1)].splitlines())}: {step[1]}"
        try:
            output = getattr(script, command)(*words) or []
        except AssertionError as error:
            error.add_note(where)
            raise
        assert output == [line.strip() for line in step[2].splitlines()], where


class Script:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    def voters(self, size):
        """Begin again, with empty disks."""
        self._voters, self._delivered = Voters(int(size)), []

    def batch(self, size):
        """Limit the entries in one message."""
        self._monkeypatch.setattr(core, "MAX_ENTRIES_PER_MESSAGE", int(size))

    def disk(self, id, term, log):
        """Restart a voter on a disk that has this, as in `disk 1 term=3 log=1,1,2`."""
        terms = [int(each) for each in re.findall(r"\d+", log)]
        entries = [RaftEntry(term=each, data=b"") for each in terms]
        term = int(term.removeprefix("term="))
        voter = self._voter(id)
        voter.synced = [Write(term=term, voted_for=NOBODY, first_index=1, entries=entries)]
        voter.disk = RaftLog(voter.synced)
        self._voters.restart(voter)

    def wipe(self, id):
        """Restart a voter on a new disk, which Raft's guarantee of durability does not cover."""
        self._voters.checks_disks = False
        self.disk(id, "term=0", "log=")

    def crash(self, *ids):
        for voter in self._some(ids):
            self._voters.crash(voter)

    def restart(self, *ids):
        for voter in self._some(ids):
            self._voters.restart(voter)

    def stall(self, id):
        """Hold the voter's writes until `sync`."""
        self._voter(id).is_stalled = True

    def sync(self, id):
        self._voters.sync(self._voter(id))

    def propose(self, id, count="1"):
        for _ in range(int(count)):
            self._voters.propose(self._voter(id))

    def compact(self, id):
        self._voters.compact(self._voter(id))

    def disconnect(self, id, peer):
        """The voter sees its connection from `peer` close."""
        self._voters.lose_peer(self._voter(id), self._voter(peer))

    def timeout(self, id):
        """Move the voter's clock to its deadline: a leader's next heartbeat, or an election."""
        self._voters.time_out(self._voter(id))

    def age(self, *ids):
        """An election timeout passes for these voters, and they have not yet acted on it."""
        for voter in self._some(ids):
            voter.now += TIMEOUT_MS

    def elect(self, id, *others):
        """A voter stands, and only `others` hear of it. If it wins, its entries are in flight."""
        self.drop()
        self.age(*others)
        self.timeout(id)
        self._exchange((id, *others), lambda message: message.kind != MessageType.APPEND)
        self._voters.take(lambda _, message: message.kind != MessageType.APPEND)

    def deliver(self, *links):
        """Deliver and show what is in flight on these links, or on all."""
        taken = self._take(links)
        self._delivered += taken
        for to, message in taken:
            self._voters.deliver(to, message)
        return [_describe_message(to, message) for to, message in taken]

    def repeat(self, link, number):
        """Put a message that `deliver` showed in flight again. A link's first is number 1."""
        seen = [each for each in self._delivered if _link(*each) == link]
        self._voters.in_flight.append(seen[int(number) - 1])

    def drop(self, *links):
        self._take(links)

    def settle(self, *ids):
        """These voters, or all, talk until they are quiet. Messages to and from others are lost."""
        self._exchange(ids, lambda _: True)
        self.drop()

    def run(self, duration_ms, *ids):
        """Time passes for every voter, while only these, or all, can talk."""
        for _ in range(int(duration_ms) // TICK_MS):
            for voter in self._voters:
                if voter.raft:
                    self._voters.tick(voter, TICK_MS)
            self.settle(*ids)

    def show(self, *ids):
        return [_describe_voter(voter) for voter in self._some(ids)]

    def _voter(self, id):
        return self._voters.by_id[int(id)]

    def _some(self, ids):
        return [self._voter(id) for id in ids] or list(self._voters)

    def _take(self, links):
        return self._voters.take(lambda to, message: not links or _link(to, message) in links)

    def _exchange(self, ids, is_wanted):
        among = {voter.id for voter in self._some(ids)}
        for _ in range(MOST_HOPS):
            taken = self._voters.take(
                lambda to, each: {to, each.sender} <= among and is_wanted(each)
            )
            if not taken:
                return
            for to, message in taken:
                self._voters.deliver(to, message)
        raise AssertionError("the voters never fall quiet")


def _link(to, message):
    return f"{message.sender}>{to}"


def _describe_message(to, message):
    kind, place = MessageType(message.kind), f"{message.index}@{message.index_term}"
    words = [_link(to, message), kind.name.lower().replace("_", "-"), f"term={message.term}"]
    if kind in (MessageType.PRE_VOTE, MessageType.VOTE):
        words.append(f"last={place}")
    elif kind is MessageType.APPEND:
        words.append(f"{'snapshot' if message.snapshot else 'after'}={place}")
        words += [f"commit={message.commit}", f"entries={_terms(message.entries)}"]
    else:
        words.append("yes" if message.granted else "no")
        words += [f"index={message.index}"] if kind is MessageType.APPEND_REPLY else []
    return " ".join(words)


def _describe_voter(voter):
    if not (raft := voter.raft):
        return f"{voter.id} down"
    log, snapshot = raft.log, raft.log.snapshot
    start = f"[{snapshot.index}@{snapshot.term}]" if snapshot.index else ""
    entries = _terms(log.between(snapshot.index, log.last_index))
    return f"{voter.id} {raft.role.value} term={log.term} commit={raft.commit} log={start}{entries}"


def _terms(entries):
    return ",".join(str(entry.term) for entry in entries)
