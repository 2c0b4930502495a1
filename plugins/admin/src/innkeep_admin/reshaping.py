"""The tools that change a server: at once, or by a plan."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from innkeep_sdk import Ability, Call, Case, Effect, File, Problem, Result, permission, tool
from msgspec import Meta
from msgspec.structs import replace

from . import journal
from . import steps as s
from .actions import DESTRUCTIVE, MODERATION, Action
from .audience import server_of
from .diffs import Wording
from .journal import Body, Plan
from .layout import Layout
from .preparing import prepare, prepare_rest, prepare_undo
from .running import WAIT_SECONDS, Runs, carry_out
from .survey import survey_for

FOR_ADMINISTRATORS: dict[str, Any] = {
    "who": permission("administrator"),
    "needs": [Ability.SERVER],
    "work": False,
}
TO_A_CARD, TO_A_PLAN, MANY_DELETIONS = 20, 200, 12
Reason = Annotated[str, Meta(max_length=200), "For the audit log"]


async def _diff(call: Call, layout: Layout, steps: Sequence[s.Step], first: int = 1) -> str:
    return (await Wording.of(call, layout)).diff(steps, first)


def _remember(call: Call, steps: list[s.Step]) -> None:
    call.bot.need(Runs).shown[call] = steps


async def _confirm_many(call: Call) -> None:
    count = sum(map(s.deletes, call.bot.need(Runs).shown.get(call, ())))
    if count > MANY_DELETIONS:
        await call.confirm(f"This deletes {count} things, and messages never come back. Delete all {count}?")


def _as_approved(call: Call, steps: list[s.Step]) -> None:
    def essence(found: list[s.Step]) -> list[s.Step]:
        # What is left of a timeout shrinks while the card waits.
        return [replace(step, minutes=0) if isinstance(step, s.Timeout) else step for step in found]

    if essence(call.bot.need(Runs).shown.pop(call, [])) != essence(steps):
        raise Problem("The server changed while the card waited, so nothing was done. Ask again.")


def _new(call: Call, body: Body) -> Plan:
    return Plan(server_of(call), 0, "draft", call.bot.clock.now(), body)


async def _preview_act(call: Call, actions: list[Action], reason: str) -> str:
    layout, steps = await prepare(call, actions)
    _remember(call, steps)
    return await _diff(call, layout, steps)


@tool(
    effect=Effect.PUBLIC_ACTION,
    cases=[Case(lambda given: any(one["do"] in DESTRUCTIVE for one in given["actions"]), Effect.DESTRUCTIVE)],
    preview=_preview_act,
    timeout=WAIT_SECONDS + 60,
    keywords="create rename move delete channel category role permissions give nickname timeout mute kick ban unban pin moderate",
    **FOR_ADMINISTRATORS,
)
async def server_act(
    call: Call,
    actions: Annotated[list[Action], Meta(min_length=1, max_length=TO_A_CARD)],
    reason: Reason = "",
) -> Result:
    """Change this server's channels, categories, roles or overwrites, or moderate members and messages.

    Refer to things by name or id. A category is a channel of kind category.
    """
    await _confirm_many(call)
    layout, steps = await prepare(call, actions)
    _as_approved(call, steps)
    title = reason or ", ".join(dict.fromkeys(action.do for action in actions))[:200]
    return await carry_out(call, _new(call, Body(title, call.asker.id, steps)), layout)


@tool(
    effect=Effect.PERSONAL,
    timeout=120,
    keywords="set up setup reorganize restructure redesign template event community",
    **FOR_ADMINISTRATORS,
)
async def server_plan(
    call: Call,
    title: Annotated[str, Meta(min_length=1, max_length=200)],
    actions: Annotated[list[Action], Meta(min_length=1, max_length=TO_A_PLAN)],
) -> str:
    """Draft a larger change to this server's structure as a numbered diff. It changes nothing.

    Read server_structure first. An action may name what an earlier one creates. Show the diff to the asker.
    """
    if wrong := [action.do for action in actions if action.do in MODERATION]:
        raise Problem(f"A plan shapes channels and roles. Use server_act for {wrong[0]}.")
    layout, steps = await prepare(call, actions)
    plan = _new(call, Body(title, call.asker.id, steps, actions))
    async with call.bot.store.transaction(f"admin {plan.server}") as sql:
        plan.number = await journal.next_number(sql, plan.server)
        await journal.save(sql, plan)
    opt_in = " The deletions (−) run only if you add `deletions: true`." * any(map(s.deletes, steps))
    return (
        f"**Plan {plan.number}: {title}**\n{await _diff(call, layout, steps)}\n"
        f"Nothing has changed yet. `/plan apply {plan.number}` applies it.{opt_in}"
    )


async def _to_apply(call: Call, number: int | None, deletions: bool) -> tuple[Plan, Layout, str]:
    """The plan as it would run now, and what is left out of it."""
    plan = await journal.find(call.bot.store, server_of(call), number)
    if plan.state == "stopped":
        left = plan.body.steps[plan.done :]
        if any(map(s.deletes, left)) and not deletions:
            raise Problem(
                f"What is left of plan {plan.number} deletes things. Apply it with `deletions: true`."
            )
        return plan, await prepare_rest(call, plan), ""
    if plan.state != "draft":
        raise Problem(plan.standing())
    stale = f"Plan {plan.number} is stale: the server has changed since it was drafted. Draft it again."
    try:
        layout, steps = await prepare(call, plan.body.actions)
    except Problem as problem:
        raise Problem(f"Plan {plan.number} is stale, or cannot be applied now. {problem}") from None
    if steps != plan.body.steps:
        raise Problem(stale)
    if not (kept := [step for step in steps if deletions or not s.deletes(step)]):
        raise Problem(f"Plan {plan.number} only deletes things. Apply it with `deletions: true`.")
    plan.body = replace(plan.body, steps=kept)
    return plan, layout, f"Deletions left out: {len(steps) - len(kept)}." * (kept != steps)


def _notes(notes: list[str]) -> str:
    return "\n".join(["What cannot come back:", *notes]) if notes else ""


async def _preview_plan(call: Call, action: str, number: int | None, deletions: bool) -> str:
    if action == "apply":
        plan, layout, more = await _to_apply(call, number, deletions)
        steps, first = plan.steps()[plan.done :], plan.done + 1
    elif action == "undo":
        plan = await journal.find(call.bot.store, server_of(call), number)
        layout, steps, notes = await prepare_undo(call, plan)
        more, first = _notes(notes), 1
    else:
        return ""
    _remember(call, steps)
    diff = await _diff(call, layout, steps, first)
    return f"{action.capitalize()} plan {plan.number}: {plan.body.title}\n{diff}\n{more}".strip()


async def _show(call: Call, plan: Plan) -> Result:
    layout = await survey_for(call.bot, plan.server, s.members_of(plan.body.steps))
    text = f"**{plan.body.title}**\n{plan.standing()}\n{await _diff(call, layout, plan.steps())}"
    if call.turn or plan.body.snapshot is None:
        return Result(text)
    snapshot = msgspec.json.format(msgspec.json.encode(plan.body.snapshot))
    return Result(text, files=(File(f"before-plan-{plan.number}.json", snapshot, "application/json"),))


async def _cancel(call: Call, plan: Plan) -> str:
    store = call.bot.store
    # The job ends it, so that the step under way is in the journal before anything else can start.
    if await journal.mark(store, plan, "running", "running", "It was cancelled."):
        return f"Plan {plan.number} stops after the step that is under way."
    drop = "DELETE FROM admin.plans WHERE server = $1 AND number = $2 AND state = 'draft'"
    if await store.execute(drop, plan.server, plan.number):
        return f"The draft of plan {plan.number} is discarded."
    raise Problem(f"{plan.standing()} There is nothing to cancel.")


@tool(
    effect=Effect.DESTRUCTIVE,
    cases=[
        Case({"action": ["list", "show"]}, Effect.READ),
        Case({"action": ["cancel"]}, Effect.LOCAL_WRITE),
        Case({"action": ["apply"], "deletions": [False]}, Effect.PUBLIC_ACTION),
    ],
    preview=_preview_plan,
    timeout=WAIT_SECONDS + 60,
    keywords="revert roll back resume server changes",
    **FOR_ADMINISTRATORS,
)
async def plans(
    call: Call,
    action: Literal["list", "show", "apply", "undo", "cancel"] = "list",
    number: Annotated[Annotated[int, Meta(ge=1, le=2**31 - 1)] | None, "By default the latest"] = None,
    deletions: Annotated[bool, "Run its deletions too; only if asked for"] = False,
) -> Result | str:
    """List, show, apply, undo or cancel plans that change this server. What server_act did is among them."""
    store, server = call.bot.store, server_of(call)
    if action == "list":
        found = await journal.select(store, "server = $1 ORDER BY number DESC LIMIT 20", server)
        lines = [f"- {one.standing()} ({one.body.title}; {one.changed:%Y-%m-%d})" for one in found]
        return "\n".join(lines) or "This server has no plans."
    await _confirm_many(call)
    if action == "apply":
        plan, layout, more = await _to_apply(call, number, deletions)
        _as_approved(call, plan.steps()[plan.done :])
        return await carry_out(call, plan, layout, more)
    plan = await journal.find(store, server, number)
    if action == "undo":
        layout, steps, notes = await prepare_undo(call, plan)
        _as_approved(call, steps)
        body = Body(f"undo of plan {plan.number}", call.asker.id, steps, undoes=plan.number)
        return await carry_out(call, _new(call, body), layout, _notes(notes))
    return await (_show if action == "show" else _cancel)(call, plan)
