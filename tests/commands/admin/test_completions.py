"""Tab in real shells, and the generated files."""

import os
import select
import sys
import termios
import time
import tomllib
from pathlib import Path
from subprocess import Popen

import pytest

from tests.support.terminal import visible
from tests.support.tools import environment, require, run

ROOT = Path(__file__).parents[3]
SHELLS = {
    "bash": (["bash", "--norc", "--noprofile"], f"source {ROOT}/completions/bash/kafka-topics"),
    "zsh": (["zsh", "-f"], f"fpath+=({ROOT}/completions/zsh); autoload compinit; compinit -u -D"),
    "fish": (["fish", "--no-config"], "kcli completions fish | source"),
}
# After Tab, the line is made an argument of this, to see the words that the tool would get.
SHOW_WORDS = "\x01printf '<%s>' \x05; printf '%s\\n' DO''NE\n"


class Shell:
    def __init__(self, name, folder):
        self.terminal, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        command, setup = SHELLS[name]
        env = environment(TERM="xterm", HOME=str(folder), EDITOR="", VISUAL="")
        self.process = Popen(
            command, cwd=folder, env=env, preexec_fn=lambda: os.login_tty(theirs), pass_fds=[theirs]
        )
        os.close(theirs)
        self.type(f"{setup}; printf '%s\\n' DO''NE\n")

    def type(self, keys):
        os.write(self.terminal, keys.encode())
        shown, deadline = b"", time.monotonic() + 60
        while b"DONE\r\n" not in shown:
            assert select.select([self.terminal], [], [], deadline - time.monotonic())[0], shown
            shown += (block := os.read(self.terminal, 65536))
            if b"\x1b[0c" in block:  # Newer shells wait for the terminal to say what it is.
                os.write(self.terminal, b"\x1b[?1;2c")
        return visible(shown.decode())

    def completes(self, line, word):
        shown = self.type(f"{line}\t{SHOW_WORDS}")
        assert f"<{word}>DONE" in shown, shown


@pytest.fixture(params=SHELLS)
def shell(request, tmp_path):
    require(request.param)
    shell = Shell(request.param, tmp_path)
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)


def test_tab(shell, tools, topic, group, tmp_path):
    tools.create(topic)
    awkward = f"{group} a:b $(touch made);'\\"
    tools.commit(awkward, topic, [0])
    (tmp_path / "client.properties").touch()
    at = f"--bootstrap-server {tools.address}"
    shell.completes("kcli delete-r", "delete-records")
    shell.completes("kafka-topics --list --exc", "--exclude-internal")
    shell.completes("kcli topics --output j", "json")
    shell.completes("kcli topics --command-config cli", "client.properties")
    shell.completes(f"kcli consume {at} --topic={topic[:-1]}", f"--topic={topic}")
    shell.completes(f"kafka-transactions {at} find-hanging --topic {topic[:-1]}", topic)
    shell.completes(f"kafka-consumer-groups {at} --group {group}", awkward)
    assert not (tmp_path / "made").exists()


def test_a_cluster_that_is_down_has_no_names(closed_port):
    line = f"kafka-topics --bootstrap-server {closed_port} --topic "
    assert run("kcli", "completions", "bash", "--line", line).stdout == "words\n\n"


def test_usual_values_and_node_ids(tmp_path):
    def offered(line):
        return run("kcli", "completions", "fish", "--line", line).stdout.split()[1:]

    assert offered("kcli consume --isolation-level read_c") == ["read_committed"]
    (tmp_path / ".kcli-cluster").touch()
    (tmp_path / "node-7.properties").touch()
    assert offered(f"kcli cluster stop --dir {tmp_path} --node ") == ["7"]


def test_the_generated_files_are_current(tmp_path):
    def read(root):
        paths = [path for name in ("completions", "man") for path in (root / name).rglob("*")]
        return {str(path.relative_to(root)): path.read_text() for path in paths if path.is_file()}

    run(sys.executable, ROOT / "scripts/generate.py", tmp_path)
    fresh, kept = read(tmp_path), read(ROOT)
    stale = [name for name in sorted(fresh | kept) if fresh.get(name) != kept.get(name)]
    assert not stale, "run `make generate`"
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert {f"man/{name}.1" for name in scripts} <= fresh.keys()


def test_every_man_page_renders_without_a_warning():
    require("groff")
    pages = sorted((ROOT / "man").iterdir())
    done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", *pages)
    assert done.stderr == ""
    assert "kafka-topics --describe --topic 'orders.*'" in done.stdout
