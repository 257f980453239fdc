import os
import pty

import pytest

from tests.commands.console.support import read_until
from tests.support.terminal import in_terminal
from tests.support.tools import wait_for


@pytest.fixture
def terminal(monkeypatch):
    """Our end of a terminal, as a stream, and the descriptor of the tool's end."""
    monkeypatch.setenv("TERM", "xterm-256color")
    our_end, their_end = pty.openpty()
    with os.fdopen(our_end, "r+b", buffering=0) as screen:
        yield screen, their_end
    os.close(their_end)


def test_the_producer_prompts_for_each_line(console, ours, topic, terminal):
    screen, device = terminal
    producer = console.start("producer", stdin=device, stderr=device)
    for keys in (b"one\n", b"two\n", b"\x04"):
        read_until(screen, b">")
        screen.write(keys)
    assert (producer.wait(60), producer.stdout.read(1)) == (0, b"")
    assert ours.values(topic) == [b"one", b"two"]


def test_long_work_shows_progress_on_a_terminal_only(console, ours, topic, terminal):
    screen, device = terminal
    os.set_blocking(screen.fileno(), False)
    ours.create(topic)
    producer = console.start("producer", stderr=device)
    console.start("consumer", "--from-beginning", stderr=device)
    piped = console.start("consumer", "--from-beginning")
    shown = bytearray()

    def both_bars_are_shown():
        producer.stdin.write(b"v\n")
        shown.extend(screen.read(65536) or b"")
        return b"Sending" in shown and b"Reading" in shown

    wait_for(both_bars_are_shown)
    read_until(piped.stdout, b"v\n")
    piped.terminate()
    assert piped.communicate(timeout=60)[1].startswith(b"Processed a total of")


def test_records_cannot_steer_a_terminal(console, ours, topic):
    ours.create(topic)
    ours.write(topic, [b"\x1b[2J[red]\t\xff" + "é".encode()])
    words = console.words("consumer", "--from-beginning", "--max-messages", 1)
    assert in_terminal(*words).startswith("\\x1b[2J[red]\t\\xffé\n")
