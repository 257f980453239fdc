"""Lines of text as they arrive, with whichever endings they have."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from kcli.common.text import UNDECODED, decoded
from kcli.formats.readers.lines import BadLineError, warn_of_guess

_UNDECODED = re.compile(UNDECODED)


class TextLines:
    """Iterates over lines, without their endings. `number` is that of the last one given."""

    def __init__(self, blocks: Iterable[bytes], longest: int) -> None:
        self.number = 0
        self._encoding = "text"
        self._texts, self._longest = decoded(blocks, self._note_encoding), longest
        self._ready: deque[str] = deque()
        self._rest = ""
        self._after_cr = False

    @property
    def would_wait(self) -> bool:
        return not self._ready

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if not self._ready and not self.wait_for(1):
            raise StopIteration
        self.number += 1
        line = self._ready.popleft()
        if not line.isascii() and _UNDECODED.search(line):
            message = f"Line {self.number} is not valid {self._encoding}."
            raise BadLineError(message, hint="Save the whole file as UTF-8.")
        return line

    def ahead(self, most: int | None = None) -> list[str]:
        """The next lines, as far as they have arrived. They stay to be read."""
        return list(islice(self._ready, most))

    def skip_to(self, number: int) -> None:
        """Pass over the lines that are ahead, up to and with the one that has this number."""
        while self.number < number:
            next(self)

    def wait_for(self, count: int) -> bool:
        """Wait until so many lines are ahead. Return False if the input ends first."""
        while len(self._ready) < count:
            if len(self._rest) > self._longest:
                number = self.number + len(self._ready) + 1
                message = f"Line {number} is longer than {self._longest} characters."
                raise BadLineError(message, hint="Raise max.request.size.")
            try:
                text = next(self._texts, None)
            except UnicodeError:
                message = f"The input is not valid {self._encoding}"
                raise BadLineError(f"{message} after line {self.number}.") from None
            if text is None:
                if not self._rest:
                    return False
                text, self._after_cr = "\n", False
            self._add(text)
        return True

    def _add(self, text: str) -> None:
        if self._after_cr and text:
            text, self._after_cr = text.removeprefix("\n"), False
        if "\r" in text:
            self._after_cr = text.endswith("\r")
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        text = self._rest + text
        *lines, self._rest = text.split("\n")
        if "\ufeff" in text:  # Files that were joined have a mark each.
            lines = [line.removeprefix("\ufeff") for line in lines]
        self._ready.extend(lines)

    def _note_encoding(self, encoding: str) -> None:
        self._encoding = encoding.removesuffix("-sig").upper()
        warn_of_guess(encoding)
