"""The tools that read a server: its structure and its people."""

from typing import Annotated

from innkeep_discord.api import snowflake
from innkeep_sdk import NOT_VISIBLE, Ability, Call, ChannelArg, Effect, MemberArg, Problem, RoleArg, tool
from msgspec import Meta

from .audience import server_of
from .diffs import Wording, channel_traits, role_traits
from .layout import CATEGORY, Channel, Person
from .reshaping import FOR_ADMINISTRATORS
from .rosters import Rosters
from .survey import find_person, look_up, survey
from .values import find_role
from .watching import ONLY_SHARED

PAGE = 50


@tool(effect=Effect.READ, untrusted=True, keywords="list layout categories overwrites", **FOR_ADMINISTRATORS)
async def server_structure(
    call: Call, channel: Annotated[ChannelArg, "Only this channel or category"] = ""
) -> str:
    """Read this server's roles, categories, channels and permission overwrites."""
    layout = await survey(call.bot, server_of(call))
    wording = await Wording.of(call, layout)
    shown = wording.visible if call.turn else set(layout.channels)

    def tree(one: Channel, indent: str = "") -> list[str]:
        if one.id not in shown:
            return []
        parent = layout.channels.get(one.parent or 0)
        synced = indent and parent and one.overwrites and parent.overwrites == one.overwrites
        more = channel_traits(one) + (["permissions as the category"] if synced else wording.overwrites(one))
        inside = layout.ordered(one.id) if one.type == CATEGORY else []
        line = f"{indent}- {wording.channel(one.id)} ({one.id})" + f": {'; '.join(more)}" * bool(more)
        return [line, *(line for child in inside for line in tree(child, "  "))]

    if channel:
        place = await call.bot.directory.find_channel(channel, call.asker.id, server_of(call))
        if (id := snowflake(place.parent or place.id)) not in shown or id not in layout.channels:
            raise Problem(NOT_VISIBLE)
        for member in [member for member, one in layout.channels[id].overwrites.items() if one.type]:
            await look_up(call.bot, layout, member)
        return "\n".join(tree(layout.channels[id]))
    lines = ["**Roles**, highest first"]
    for role in (layout.roles[id] for id in reversed(layout.ranks)):
        more = ["the bot's"] * (role.id in layout.people[layout.me].roles) + role_traits(role)
        lines.append(f"- {wording.role(role.id)} ({role.id})" + f": {'; '.join(more)}" * bool(more))
    lines += ["**Channels**", *(line for one in layout.ordered(None) for line in tree(one))]
    return "\n".join(lines + [f"{ONLY_SHARED} /server structure shows them all."] * bool(call.turn))


def _line(person: Person, roles: dict[int, str]) -> str:
    held = ", ".join(name for id, name in roles.items() if id in person.roles)
    facts = [person.username, str(person.id), *["bot"] * person.bot]
    joined = f", joined {person.joined:%Y-%m-%d}" if person.joined else ""
    return f"{person.name} ({', '.join(facts)}){joined}" + f", roles: {held}" * bool(held)


@tool(
    effect=Effect.READ,
    needs=[Ability.SERVER],
    untrusted=True,
    timeout=90,
    keywords="who is user whois members count joined",
)
async def people(
    call: Call,
    member: MemberArg = "",
    role: Annotated[RoleArg, "Only holders of this role"] = "",
    page: Annotated[int, Meta(ge=1)] = 1,
) -> str:
    """Look up a member of this server, or list its roster."""
    bot, server = call.bot, server_of(call)
    guild, roles = (
        snowflake(server),
        {snowflake(one.id): one.name for one in await bot.directory.roles(server)},
    )
    if member:
        id = snowflake((await bot.directory.find_member(member, server)).id)
        if (person := await find_person(bot, guild, id)) is None:
            raise Problem("That member has left the server.")
        return _line(person, roles)
    wanted = snowflake((await find_role(call, role)).id) if role else guild
    found = [one for one in await bot.need(Rosters).of(guild) if wanted == guild or wanted in one.roles]
    pages = max(1, -(-len(found) // PAGE))
    if page > pages:
        raise Problem(f"The roster ends at page {pages}.")
    listed = sorted(found, key=lambda one: one.name.casefold())[(page - 1) * PAGE : page * PAGE]
    head = f"Members{f' with {roles[wanted]}' * bool(role)}: {len(found)}. Page {page} of {pages}."
    return "\n".join([head, *(f"- {_line(one, roles)}" for one in listed)])
