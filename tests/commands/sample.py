"""A tool that uses every part of the framework, and shows what it was given."""

import socket
import sys
import time
import warnings
from pathlib import Path

from kcli.commands.connecting.cluster_choice import client_properties, connection_options
from kcli.commands.framework import checks
from kcli.commands.framework.exits import run
from kcli.commands.framework.options import KeyValue, output_option
from kcli.commands.framework.parsing import flag, toolbox
from kcli.commands.output.progress import ProgressBar
from kcli.commands.output.terminal import Styled, Table
from kcli.common.errors import KcliError
from kcli_storage.errors import DirectoryError

SAMPLE = (sys.executable, __file__)


@toolbox(examples=["sample echo --list"])
@connection_options(older_bootstrap=["--broker-list"])
def command():
    """A sample."""


@command.command(examples=["sample echo --list"])
@flag("--list", is_flag=True)
@flag("--delete", is_flag=True)
@flag("--delete-offsets", is_flag=True)
@flag("--force", is_flag=True)
@flag("--topic")
@flag("--include", older=["--whitelist", "--top-secret"])
@flag("--state", bare="")
@flag("--shift-by", type=int)
@flag("--property", "-p", type=KeyValue(), multiple=True)
@output_option
def echo(out, **flags):
    checks.exactly_one("--list", "--delete", "--delete-offsets")
    checks.only_with("--force", "--delete")
    checks.requires("--delete", "--topic", "--include")
    checks.not_with("--topic", "--include")
    given = {name: value for name, value in flags.items() if value not in (None, False, ())}
    rows = [(name, value, Styled(len(name), "red")) for name, value in given.items()]
    table = Table(["FLAG", "VALUE", "LENGTH"], rows, title=flags["topic"] or "")
    out.show(plain=[f"{name}={value}" for name, value, _ in rows], tables=[table], data=given)


@command.command()
@flag("--property", type=KeyValue(), multiple=True)
@output_option
def properties(property, out):
    out.show(plain=(), data=client_properties({"acks": "all", "a": "default"}, dict(property)))


@command.command()
@flag("--how")
def fail(how):
    match how:
        case "kcli":
            raise KcliError("Topic \x1b[2J is gone.", hint="Create it.")
        case "storage":
            raise DirectoryError("The directory is locked")
        case "file":
            Path("/no/such/file").read_text()
        case "socket":
            ours, theirs = socket.socketpair()
            theirs.close()
            ours.send(b"x")
        case "bug":
            raise KeyError("oops")
        case "warning":
            warnings.warn("linger.ms is odd", stacklevel=1)
        case "hang":
            print("ready", flush=True)
            time.sleep(60)


@command.command()
@flag("--rows", type=int)
@output_option
def flood(rows, out):
    lines = ["x" * 60] * rows
    out.show(plain=lines, tables=[Table(["X"], [[line] for line in lines])], data=lines)


@command.command()
@flag("--how")
@output_option
def report(how, out):
    match how:
        case "show":
            out.show(plain=["So far"], data=[])
        case "say":
            out.say("So far")
        case "write":
            sys.stdout.write("So far\n")
    raise KcliError("The work after it failed.")


@command.command()
@flag("--seconds", type=float)
def work(seconds):
    with ProgressBar("Sending [b]", total=10, unit="records") as progress:
        for _ in range(10 if seconds else 0):
            time.sleep(seconds / 10)
            progress.advance()
    print("done")


if __name__ == "__main__":
    run(lambda: command, "sample")
