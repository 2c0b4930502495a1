"""Steps as a numbered diff that people can read."""

from collections.abc import Collection, Mapping, Sequence

from innkeep_discord.api import discord_id, try_snowflake
from innkeep_sdk import Call, Id
from innkeep_sdk.settings import WATCHED

from . import steps as s
from .audience import nameable
from .layout import CATEGORY, Channel, Layout, Overwrite, Role
from .permissions import names

LABELS = {"rate_limit_per_user": "slowmode", "user_limit": "user limit"}
UNWATCHED = "no longer watched, so the content that search holds is deleted"


def _value(field: str, value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str):
        return '"' + " ".join(value.split()) + '"'
    return f"#{value:06x}" if field == "color" else str(value)


def _edits(was: s.Thing, to: s.Thing, *, old: bool) -> list[str]:
    parts = []
    for field, new in s.changes(was, to).items():
        before = getattr(was, field)
        if field == "permissions":
            parts += [
                f"{verb} {names(bits)}"
                for verb, bits in (("grant", new & ~before), ("remove", before & ~new))
                if bits
            ]
        elif field not in ("overwrites", "parent"):
            parts.append(
                f"{LABELS.get(field, field)} {f'{_value(field, before)} → ' * old}{_value(field, new)}"
            )
    return parts


def rights(overwrite: Overwrite | None) -> str:
    pairs = (("allow", overwrite.allow), ("deny", overwrite.deny)) if overwrite else ()
    return " and ".join(f"{verb} {names(bits)}" for verb, bits in pairs if bits) or "no overwrite"


def role_traits(role: Role) -> list[str]:
    return _edits(Role(role.id, role.name, managed=role.managed), role, old=False)


def channel_traits(channel: Channel) -> list[str]:
    return _edits(
        Channel(channel.id, channel.name, channel.type, bitrate=channel.bitrate), channel, old=False
    )


class Wording:
    """Names things as far as the readers of an answer may know them."""

    def __init__(
        self, layout: Layout, visible: Collection[int], watched: Mapping[Id, bool], private: bool
    ) -> None:
        self.layout, self.visible, self._watched, self._private = layout, set(visible), watched, private
        self._roles, self._channels = dict(layout.roles), dict(layout.channels)
        # Discord shows a category to whoever sees a channel in it.
        self.visible |= {one.parent for one in layout.channels.values() if one.id in visible and one.parent}

    @classmethod
    async def of(cls, call: Call, layout: Layout) -> "Wording":
        visible = [try_snowflake(id) or 0 for id in await nameable(call)]
        settings = call.bot.settings
        # Under the id 0 is the value for a channel that inherits none.
        watched = settings.where(WATCHED) | {discord_id(0): settings.get(WATCHED, None)}
        return cls(layout, visible, watched, call.turn is None)

    def _may_name(self, id: int) -> bool:
        if self._private or id < 0 or id in self.visible:
            return id in self._channels
        gone = id in self._channels and id not in self.layout.channels
        return gone and self.layout.open_to_all(self._channels[id])

    def channel(self, id: int) -> str:
        if not self._may_name(id):
            return "a private channel" if id in self._channels else "a thread or former channel"
        one = self._channels[id]
        if one.type == CATEGORY:
            return f"category {one.name}"
        return f"#{one.name}" if one.kind == "text" else f"{one.kind} channel {one.name}"

    def role(self, id: int | None) -> str:
        return f"@{self._roles[id].name.lstrip('@')}" if id in self._roles else "a former role"

    def who(self, id: int) -> str:
        if id in self._roles:
            return self.role(id)
        person = self.layout.people.get(id)
        return "the bot" if id == self.layout.me else f"{person.name} ({id})" if person else f"user {id}"

    def overwrites(self, channel: Channel) -> list[str]:
        return [f"{self.who(id)}: {rights(one)}" for id, one in channel.overwrites.items()]

    def _unwatches(self, channel: int, was: int | None, to: int | None) -> bool:
        default = self._watched[discord_id(0)]
        before, after = (self._watched.get(discord_id(id or 0), default) for id in (was, to))
        return discord_id(channel) not in self._watched and before and not after

    def _message(self, channel: int, message: int) -> str:
        return f"https://discord.com/channels/{self.layout.id}/{channel}/{message}"

    def _line(self, step: s.Step) -> tuple[str, list[str]]:
        match step:
            case s.CreateRole(role):
                return f"+ Create role {self.role(role.id)}", role_traits(role)
            case s.EditRole(was, to):
                return f"~ Edit role @{was.name.lstrip('@')}", _edits(was, to, old=True)
            case s.MoveRole(id, _, under):
                return f"~ Move role {self.role(id)} to just below {self.role(under)}", []
            case s.DeleteRole(role):
                held = self.layout.holders.get(role.id)
                return f"− Delete role {self.role(role.id)}", [f"held by {len(held)}"] if held else []
            case s.CreateChannel(channel):
                where = f" in {self.channel(channel.parent)}" if channel.parent else ""
                parent = self._channels.get(channel.parent or 0)
                synced = parent and parent.overwrites and parent.overwrites == channel.overwrites
                more = channel_traits(channel) + (
                    ["permissions as the category"] if synced else self.overwrites(channel)
                )
                return f"+ Create {self.channel(channel.id)}{where}", more * self._may_name(channel.id)
            case s.EditChannel():
                edits = _edits(step.was, step.to, old=True)
                return f"~ Edit {self.channel(step.to.id)}", edits if self._may_name(step.to.id) else list(
                    s.changes(step.was, step.to)
                )
            case s.MoveChannel(id):
                slot = step.to
                where = f"into {self.channel(slot.parent)}, " if slot.parent else "out of its category, "
                where = where * (slot.parent != step.was.parent) + (
                    f"after {self.channel(slot.after)}" if slot.after else "to the top"
                )
                return f"~ Move {self.channel(id)} {where}", [UNWATCHED] * self._unwatches(
                    id, step.was.parent, slot.parent
                )
            case s.DeleteChannel(channel, _, children) if channel.type == CATEGORY:
                lost = any(self._unwatches(id, channel.id, None) for id in children)
                return f"− Delete {self.channel(channel.id)}", ["its channels stay"] * bool(children) + [
                    UNWATCHED
                ] * lost
            case s.DeleteChannel(channel):
                return f"− Delete {self.channel(channel.id)}", ["its messages are lost for good"]
            case s.Permit(id, target):
                before = f"{rights(step.was)} → " * self._may_name(id)
                return f"~ In {self.channel(id)}, for {self.who(target)}", [before + rights(step.to)]
            case s.Hold(member, id, held):
                verb, word = ("Give", "to") if held else ("Take", "from")
                return f"~ {verb} {self.role(id)} {word} {self.who(member)}", []
            case s.Nickname(member):
                return f"~ Nickname of {self.who(member)}", [
                    f"{_value('', step.was)} → {_value('', step.to)}"
                ]
            case s.Timeout(member, _, minutes):
                return f"~ Timeout of {self.who(member)}", [f"{minutes} minutes" if minutes else "lifted"]
            case s.Kick(member):
                return f"! Kick {self.who(member)}", []
            case s.Ban(member, banned):
                return f"{'! Ban' if banned else '~ Unban'} {self.who(member)}", []
            case s.Pin(id, message, pinned):
                return f"~ {'Pin' if pinned else 'Unpin'} {self._message(id, message)}", []
            case s.DeleteMessage(id, message):
                return f"− Delete the message {self._message(id, message)}", []
        return "~ A change to a member who has since been erased", []

    def diff(self, steps: Sequence[s.Step], first: int = 1) -> str:
        for step in reversed(steps):
            match step:
                case s.CreateRole(role) | s.DeleteRole(role):
                    self._roles[role.id] = role
                case s.CreateChannel(channel) | s.DeleteChannel(channel):
                    self._channels[channel.id] = channel
        lines = []
        for number, step in enumerate(steps, first):
            head, details = self._line(step)
            lines.append(f"{number}. {head}" + f": {'; '.join(details)}" * bool(details))
            if isinstance(step, s.EditChannel):
                self._channels[step.to.id] = step.to
            elif isinstance(step, s.EditRole):
                self._roles[step.to.id] = step.to
        return "\n".join(lines)
