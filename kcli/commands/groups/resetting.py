"""`kafka-consumer-groups --reset-offsets`: from flags to a plan that is checked and carried out."""

import contextlib
from typing import Any

import click

from kcli.client.admin import AdminClient
from kcli.client.admin.groups import GroupDescription
from kcli.client.types import name_some
from kcli.commands.framework.options import merge_selection
from kcli.commands.groups import reset_views as views
from kcli.commands.groups.choice import GroupChoice
from kcli.commands.groups.reset_strategies import fit_file, request_of, strategy_of
from kcli.commands.output.progress import ProgressBar
from kcli.commands.output.render import Renderer, note
from kcli.common.errors import KcliError
from kcli.operations.groups import resets
from kcli.operations.groups.history import ResetHistory
from kcli.operations.groups.reset_runs import ResetRun
from kcli.operations.groups.resets import GroupReset, Strategy


def reset(
    admin: AdminClient, out: Renderer, choice: GroupChoice, flags: dict[str, Any]
) -> list[KcliError]:
    """Reset the chosen groups, all or none. Or reset every group, but for the active ones."""
    if flags["export"] and out.mode == "json":
        raise click.UsageError("--export prints CSV, so it cannot be used with --output json.")
    strategy = strategy_of(flags, choice)
    request = request_of(flags, strategy)
    run = ResetRun(admin, whom=choice.in_words(), request=request, reset_id=flags["reset_id"])
    with run.alone() if flags["execute"] else contextlib.nullcontext():
        plan, failures = _plan(admin, run, strategy, choice, flags)
        if failures and not plan and not run.made:
            return failures
        if flags["execute"]:
            plan = _execute(run, plan, failures)
    if plan or run.made or not failures:
        views.explain(admin, plan, run.made, executed=flags["execute"])
        has_one_group = len({*choice.named, *run.made, *(r.group for r in plan)}) == 1
        if flags["export"]:
            views.export(plan, run.made, with_group=not (choice.named and has_one_group))
        else:
            views.show(out, plan, run.made, flags["execute"], flags["reset_id"])
        if not flags["execute"]:
            note("This was a dry run: nothing has changed. Use --execute to reset the offsets.")
        elif out.mode == "table" and any(reset.moves for reset in plan):
            note("The old offsets are saved: --reset-offsets --undo --execute restores them.")
    return failures


def _plan(
    admin: AdminClient,
    run: ResetRun,
    strategy: Strategy,
    choice: GroupChoice,
    flags: dict[str, Any],
) -> tuple[list[GroupReset], list[KcliError]]:
    """What is left to do, and the failures. Those that rule the whole reset out leave no plan."""
    failures: list[KcliError] = []
    carried: dict[str, int] = {}
    if is_undo := isinstance(strategy, resets.Undo):
        strategy, carried = _undo(admin, choice, flags["undo"] or None, flags["reset_id"])
        names = sorted(strategy.saved)
    else:
        names = choice.in_cluster(admin)
    if isinstance(strategy, resets.ToOffsets):
        strategy, failures = fit_file(strategy, names, choice, flags)
        names = list(strategy.offsets)
        if failures and not choice.is_all:
            return [], failures
    groups = _describe(admin, run.still_to_do(names), flags["wait"])
    refusals = [_refusal(group, flags["wait"]) for group in groups if group.is_active]
    if refusals and (is_undo or not choice.is_all):
        return [], refusals
    plan = resets.plan_reset(
        admin,
        [group for group in groups if not group.is_active],
        strategy,
        merge_selection(flags["topics"]) or None,
        only_backward=flags["only_backward"],
    )
    idle = [reset for reset in plan if not is_undo and _has_no_offsets(reset)]
    if idle and (choice.named or len(idle) == len(names)):
        return [], [resets.nothing_to_reset_error(admin, reset) for reset in idle]
    if any(reset.is_new for reset in plan) and not (is_undo or flags["allow_new_group"]):
        from kcli.commands.groups.slips import slip_errors

        if slips := slip_errors(admin, plan, [*names, flags["to_group"]]):
            return [], slips
    _require_few_skipped(plan, flags["max_skipped"])
    return [r._replace(carried_from=carried.get(r.group)) for r in plan], failures + refusals


def _undo(
    admin: AdminClient, choice: GroupChoice, which: int | str | None, own_id: str | None
) -> tuple[resets.ToSaved, dict[str, int]]:
    """The strategy, and the stamps of the groups that come along unasked."""
    from kcli.operations.groups import undo  # Most resets undo nothing.

    if choice.named:
        saved, carried = undo.choose(admin, choice.named, which, own_id)
    else:
        assert not isinstance(which, int)
        groups = choice.among(ResetHistory(admin).groups())
        saved, carried = undo.choose_among(admin, groups, which, own_id)
    if carried:
        note(f"That reset also covered {name_some(carried)}, and is undone as one.")
    return resets.ToSaved(saved), {group: saved[group].stamp for group in carried}


def _describe(admin: AdminClient, names: list[str], wait_s: float | None) -> list[GroupDescription]:
    groups = list(admin.groups.describe(names).values())
    if wait_s and (active := name_some(group.group for group in groups if group.is_active)):
        note(f"Waiting up to {wait_s:g} s for the members of {active} to leave.")
        return resets.wait_until_idle(admin, names, wait_s)
    return groups


def _refusal(group: GroupDescription, waited_s: float | None) -> KcliError:
    error = resets.active_group_error(group)
    if error.hint and waited_s is None:
        error.hint += "\nOr add --wait 30s, to wait for them to leave."
    return error


def _has_no_offsets(reset: GroupReset) -> bool:
    return all(move.old_offset is None and move.new_offset is None for move in reset.moves)


def _require_few_skipped(plan: list[GroupReset], most: int | None) -> None:
    if most is not None and (total := sum(m.unread for r in plan for m in r.moves)) > most:
        where = [f"{r.group!r} in {places}" for r in plan if (places := views.unread_in(r.moves))]
        raise KcliError(
            f"Nothing was reset: it would skip {views.records(total)}, "
            f"and --max-skipped is {most:,}.",
            hint=f"They are of group {name_some(where)}.",
        )


def _execute(run: ResetRun, plan: list[GroupReset], failures: list[KcliError]) -> list[GroupReset]:
    """Return the part of the plan that was carried out. The first failure ends it."""
    done: list[GroupReset] = []
    with ProgressBar("Resetting", total=len(plan), unit="groups") as progress:
        try:
            for group in run.execute(plan):
                done.append(group)
                progress.advance()
        except KcliError as error:
            failures.append(error)
            if untouched := name_some(later.group for later in plan[len(done) + 1 :]):
                failures.append(KcliError(f"These groups were not reset: {untouched}."))
    return done
