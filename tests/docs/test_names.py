"""Every path, module and symbol that the manual names exists."""

import re
from functools import cache

import pytest

from tests.docs import source
from tests.docs.pages import DOCS, MANUAL, README, ROOT

PAGES = [README, *MANUAL]
ON_THE_CODE = [
    page
    for page in MANUAL
    if page.path.is_relative_to(DOCS / "internals") or page.path.name == "glossary.md"
]
PATH = re.compile(rf"(?<![\w/.$-])(?:{'|'.join(source.FOLDERS)}|docs|\.ci)/[\w./*-]*")
DOTTED = re.compile(r"(?<![\w/.$-])(?:kcli|kcli_storage|tests|benchmarks)(?:\.[A-Za-z_]\w*)+")
SYMBOL = re.compile(r"[A-Z][a-z]\w*(\.\w+)?(\(.*\))?|@?\w+\(.*\)")


def code(page):
    return "\n".join([*page.code_spans(), *(block.content for block in page.blocks())])


def is_path(name):
    return any(ROOT.glob(name.rstrip("/.")))


def is_dotted_name(name):
    """A module, a name in one, or a setting such as kcli.max.partitions."""
    if source.module_file(name) or source.is_quoted(name):
        return True
    module, _, last = name.rpartition(".")
    if path := source.module_file(module):
        return path in source.definers().get(last, ()) or f'"{last}"' in source.files()[path]
    return is_dotted_name(module) and is_symbol(f"{module.rpartition('.')[2]}.{last}")


@cache
def is_symbol(text):
    name, _, member = text.lstrip("@").partition("(")[0].partition(".")
    if member:
        return member in source.members(name)
    return name in source.definers() or source.is_quoted(name)


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_paths_and_modules_exist(page):
    to_be_written = [name for name, _ in page.files()]
    paths = [name for name in PATH.findall(code(page)) if name not in to_be_written]
    assert [name for name in paths if not is_path(name)] == []
    assert [name for name in DOTTED.findall(code(page)) if not is_dotted_name(name)] == []


@pytest.mark.parametrize("page", ON_THE_CODE, ids=str)
def test_classes_functions_and_files_exist(page):
    symbols = [span for span in page.code_spans() if SYMBOL.fullmatch(span)]
    for diagram in page.blocks("text"):
        symbols += re.findall(r"\b[A-Z][a-z]\w*\.\w+|\b\w+\(\)", diagram.content)
    assert [text for text in symbols if not is_symbol(text)] == []

    known = [*map(str, source.files()), *(f"/{name}" for name, _ in page.files())]
    names = [span for span in page.code_spans() if re.fullmatch(r"[a-z_][\w/]*\.py", span)]
    assert [name for name in names if not any(each.endswith(f"/{name}") for each in known)] == []


@pytest.mark.parametrize("page", ON_THE_CODE, ids=str)
def test_a_symbol_links_to_the_file_that_defines_it(page):
    links = re.findall(r"\[`@?(\w+)(?:\.\w+|\(\))?(?<!\.py)`\]\((\S+\.py)\)", page.path.read_text())
    assert [
        (name, path)
        for name, path in links
        if (page.path.parent / path).resolve() not in source.definers().get(name, ())
    ] == []


def test_names_that_do_not_exist_are_noticed():
    assert is_symbol("Producer.send") and not is_symbol("Producer.sned")
    assert is_symbol("wait_for()") and not is_symbol("wait_fro()")
    assert is_dotted_name("kcli.testing.KafkaCluster.kill")
    assert not is_dotted_name("kcli.testing.Producer")
    assert not is_dotted_name("kcli.nowhere.Producer")
