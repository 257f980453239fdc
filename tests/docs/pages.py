"""The project's Markdown pages, parsed."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"


def file_name(block):
    named = re.match(r"# ([\w/]+\.\w+)\n", block.content)
    return named and named[1]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return str(self.path.relative_to(ROOT))

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text())

    def blocks(self, *languages):
        """The fenced blocks in these languages, or in any."""
        fences = (token for token in self.tokens if token.type == "fence")
        return [fence for fence in fences if not languages or fence.info in languages]

    def files(self):
        """The name and text of each block that starts with a file's name, in a comment."""
        return [(name, block.content) for block in self.blocks() if (name := file_name(block))]

    def inline(self, *types):
        return [
            each for token in self.tokens for each in token.children or () if each.type in types
        ]

    def code_spans(self):
        return [span.content for span in self.inline("code_inline")]

    def links(self):
        """Each link or image within the project, as a path and an anchor."""
        for token in self.inline("link_open", "image"):
            target = token.attrs.get("href") or token.attrs["src"]
            if "://" not in target:
                path, _, anchor = target.partition("#")
                yield (self.path.parent / path).resolve() if path else self.path, anchor

    def anchors(self):
        """The anchors that GitHub gives the headings."""
        titles = (
            self.tokens[index + 1].content
            for index, token in enumerate(self.tokens)
            if token.type == "heading_open"
        )
        return [re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles]


README = Page(ROOT / "README.md")
INDEX = Page(DOCS / "README.md")
MANUAL = [Page(path) for path in sorted(DOCS.rglob("*.md"))]
