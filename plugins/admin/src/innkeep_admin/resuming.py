"""Whether a plan that was cut off can go on, and what it may have made without recording it. It is pure."""

from collections.abc import Collection
from copy import deepcopy
from datetime import datetime

from innkeep_sdk import Problem

from . import steps as s
from .checks import check
from .dating import lapsed
from .effects import enact, shows
from .journal import Plan
from .layout import Channel, Layout, Role

IN_DOUBT = "The next step may have taken effect."


def _traits(one: Role | Channel) -> object:
    """Only what Discord stores as it was sent."""
    if isinstance(one, Role):
        return one.permissions, one.color, one.hoist, one.mentionable
    return one.topic.strip(), {id: each for id, each in one.overwrites.items() if each.allow or each.deny}


def _namesakes(layout: Layout, step: s.Step, known: Collection[int]) -> dict[int, bool]:
    """By id, whether it is also what the step would make."""
    match step:
        case s.CreateRole(role):
            roles = [one for one in layout.roles.values() if one.name == role.name]
            return {one.id: _traits(one) == _traits(role) for one in roles if one.id not in known}
        case s.CreateChannel(new):
            there = [
                one for one in layout.ordered(new.parent) if (one.name, one.type) == (new.name, new.type)
            ]
            return {one.id: _traits(one) == _traits(new) for one in there if one.id not in known}
    return {}


def lookalikes(layout: Layout, step: s.Step, known: Collection[int]) -> list[int]:
    """What this creation may have made, oldest first."""
    return sorted(id for id, alike in _namesakes(layout, step, known).items() if alike)


def known_to(plan: Plan) -> set[int]:
    before = plan.body.snapshot
    return {*before.roles, *before.channels, *plan.made.values()} if before else set()


def rehearse(plan: Plan, layout: Layout, asker: int, now: datetime) -> None:
    """Try what is left of a stopped plan on a copy of the server."""
    layout, made, known = deepcopy(layout), dict(plan.made), known_to(plan)
    for at in range(plan.done, len(plan.body.steps)):
        step = lapsed(s.renumbered(plan.body.steps[at], made), now, undoing=bool(plan.body.undoes))
        planned, in_doubt = s.created(step), at == plan.done and plan.cause.endswith(IN_DOUBT)
        if planned and in_doubt and (found := lookalikes(layout, step, known)):
            made[planned] = found[0]
        elif not shows(layout, step):
            try:
                if _namesakes(layout, step, known):
                    raise Problem("Its name has been taken since.")
                check(layout, step, asker)
            except Problem as problem:
                raise Problem(
                    f"Plan {plan.number} cannot go on. Step {at + 1}: {problem} {way_back(plan)}"
                ) from None
            enact(layout, step)
        known |= {made.get(planned, planned)} if planned else set()


def way_back(plan: Plan) -> str:
    if plan.body.undoes:
        return f"`/plan undo {plan.body.undoes}` takes back what still can be."
    return f"`/plan undo {plan.number}` takes it back."
