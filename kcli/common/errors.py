"""The root of kcli's exceptions."""

from collections.abc import Iterable


class KcliError(Exception):
    """A failure whose message tells a user the cause. `hint` is the next step, if one is known."""

    # Whether doing the same again could succeed.
    retriable = False

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle would call the class with `args`, which a subclass does not take or would reword.
        return _restore, (type(self), self.args), vars(self)


def _restore(kind: type[KcliError], args: tuple[object, ...]) -> KcliError:
    return kind.__new__(kind, *args)


class ConfigError(KcliError):
    """A setting, or a file of settings, is wrong."""


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the known word that `word` is most likely a slip for."""
    import difflib  # Only needed after a mistake.

    matches = difflib.get_close_matches(word, list(known), n=1)
    return matches[0] if matches else None


def did_you_mean(word: str, known: Iterable[str], *, quote: str = "") -> str | None:
    """Return a hint that names the known word that `word` is a slip for, if there is one."""
    guess = nearest(word, known)
    return guess and f"Did you mean {quote}{guess}{quote}?"
