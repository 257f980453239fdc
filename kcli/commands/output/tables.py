"""Draws tables, with rich. That is slow to import, so this is loaded only for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import rich.box
import rich.table
from rich.console import Console, Group, RenderableType
from rich.text import Text

from kcli.commands.output.terminal import Styled, Table, printable


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would choose an exit status of its own.


def print_tables(tables: Sequence[Table]) -> None:
    console = _Console(markup=False, emoji=False, highlight=False)
    for part in _parts(tables):
        console.print(part)


@contextmanager
def live_tables() -> Iterator[Callable[[Sequence[Table]], None]]:
    """Yield a function that draws tables over those that it last drew. The last ones stay."""
    console = _Console(markup=False, emoji=False, highlight=False)
    if not console.is_interactive:
        yield print_tables
        return
    from rich.live import Live

    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        yield lambda tables: live.update(Group(*_parts(tables)), refresh=True)


def _parts(tables: Sequence[Table]) -> Iterator[RenderableType]:
    for index, table in enumerate(t for t in tables if t.rows or t.title or t.empty):
        if index:
            yield Text()
        if table.title:
            yield Text(printable(table.title), style="bold")
        if table.rows:
            yield _laid_out(table)
        elif table.empty:
            yield Text(printable(table.empty), style="dim")


def _laid_out(table: Table) -> rich.table.Table:
    """Lay a table out so that nothing is cut off: the widest columns fold first."""
    rows = [[_text(cell) for cell in row] for row in table.rows]
    view = rich.table.Table(
        box=rich.box.SIMPLE_HEAD if table.columns else None,
        show_header=bool(table.columns),
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for index, heading in enumerate(table.columns or [""] * len(rows[0])):
        numeric = bool(table.columns) and _is_numeric([row[index] for row in table.rows])
        justify: rich.console.JustifyMethod = "right" if numeric else "left"
        view.add_column(Text(printable(heading)), justify=justify, overflow="fold")
    for row in rows:
        view.add_row(*row)
    return view


def _is_numeric(cells: Sequence[object]) -> bool:
    values = [cell.value if isinstance(cell, Styled) else cell for cell in cells]
    return {type(value) for value in values if value is not None} in ({int}, {float}, {int, float})


def _text(cell: object) -> Text:
    if isinstance(cell, Styled):
        return Text(_text(cell.value).plain, style=cell.style)
    if cell is None:
        return Text("-", style="dim")
    if isinstance(cell, list | tuple):
        return Text(printable(",".join(map(str, cell))))
    return Text(printable(str(cell)))
