"""`kcli completions`: the shells' scripts, and the answers that they ask for."""

import re
import sys

import click
from click.shell_completion import split_arg_string

from kcli.commands.completing import Completion, complete, split_line
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.tools import KAFKA_TOOLS

PROGRAMS = ("kcli", *sorted(f"kafka-{entry.name}" for entry in KAFKA_TOOLS))

# An answer's first line is `files`, or `words` and then one on each line. Its second is the head.
_SCRIPTS = {
    "bash": r"""# Completions for kcli's tools, printed by `kcli completions bash`.
_kcli() {
    local kind head word
    COMPREPLY=()
    {
        read -r kind && read -r head
        while IFS= read -r word; do COMPREPLY+=("$word"); done
    } < <(kcli completions bash --line="${COMP_LINE:0:COMP_POINT}" --word="$2" 2>/dev/null)
    if [[ $kind == files ]]; then
        compopt -o filenames 2>/dev/null
        while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -f -- "$2")
    fi
}
complete -F _kcli PROGRAMS
""",
    "zsh": r"""#compdef PROGRAMS
# Completions for kcli's tools, printed by `kcli completions zsh`.
_kcli() {
    local -a answer choices
    answer=("${(@f)$(kcli completions zsh --line="${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
    compset -p ${#answer[2]}
    if [[ $answer[1] == files ]]; then
        _files
    else
        choices=("${(@)answer[3,-1]}")
        _describe kcli choices
    fi
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _kcli "$@"
else
    compdef _kcli PROGRAMS
fi
""",
    "fish": r"""# Completions for kcli's tools, printed by `kcli completions fish`.
function __kcli_complete
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -l answer (kcli completions fish --line="$line" 2>/dev/null)
    if test "$answer[1]" = files
        __fish_complete_path (commandline --current-token --cut-at-cursor)
    else
        string join -- \n $answer[3..]
    end
end
for program in PROGRAMS
    complete --command $program --no-files --arguments '(__kcli_complete)'
end
""",
}
SHELLS = tuple(_SCRIPTS)
_PLAIN = r"\w@%+=:,./-"


@tool(
    examples=[
        'eval "$(kcli completions bash)"    # in ~/.bashrc',
        'eval "$(kcli completions zsh)"     # in ~/.zshrc, after compinit',
        "kcli completions fish | source     # in ~/.config/fish/config.fish",
    ]
)
@click.argument("shell", type=click.Choice(SHELLS))
@flag("--line", hidden=True)
@flag("--word", hidden=True, default="")
def command(shell: str, line: str | None, word: str) -> None:
    """Print the script that completes every tool's flags, and live topic and group names."""
    if line is None:
        sys.stdout.write(script(shell))
        return
    words = split_line(line)
    found = complete(words)
    if shell == "bash":
        choices = _for_bash(found, words[-1], line, word)
    elif shell == "zsh":
        choices = [_for_zsh(*choice) for choice in (found.choices or {}).items()]
    else:
        choices = [f"{found.head}{name}\t{text}" for name, text in (found.choices or {}).items()]
    kind = "files" if found.choices is None else "words"
    sys.stdout.write("".join(f"{each}\n" for each in (kind, found.head, *choices)))


def script(shell: str) -> str:
    return _SCRIPTS[shell].replace("PROGRAMS", " ".join(PROGRAMS))


def _for_bash(found: Completion, whole: str, line: str, typed: str) -> list[str]:
    """Bash replaces only `typed`, what follows a `:`, `=` or open quote, and it quotes nothing."""
    is_quoted = line.removesuffix(typed).endswith(("'", '"'))
    kept = len(whole) - len(typed if is_quoted else "".join(split_arg_string(typed)))
    endings = [(found.head + name)[kept:] for name in found.choices or ()]
    if is_quoted:
        return [ending for ending in endings if re.fullmatch(f"[ {_PLAIN}]*", ending)]
    return [re.sub(f"[^{_PLAIN}]", r"\\\g<0>", ending) for ending in endings]


def _for_zsh(name: str, text: str) -> str:
    return re.sub(r"[:\\]", r"\\\g<0>", name) + (f":{text}" if text else "")
