"""The tools and commands that plugins registered."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from innkeep_sdk import Command, Effect, Id, Problem, Tool

from ..config import SURE_TYPO, CoreConfig, Mode, nearest, unknown_key, wrong
from ..loader import Implementation
from ..logs import summary
from .decision import ALWAYS_ASKS, DEFAULTS, Deny, Policy, Situation, decide

if TYPE_CHECKING:
    from ..kernel import Kernel

CACHED_SERVERS = 2000


@dataclass(frozen=True)
class Listed:
    plugin: str
    tool: Tool


def claim(taken: Mapping[str, str], plugin: str, kind: str, names: Iterable[str]) -> None:
    own: set[str] = set()
    for name in names:
        if name in taken or name in own:
            raise Problem(f"both {taken.get(name, plugin)} and {plugin} register the {kind} {name}")
        own.add(name)


class Catalog:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self._everywhere: dict[str, Listed] = {}
        self._by_server: dict[Id, dict[str, Listed]] = {}
        self._commands: dict[str, tuple[str, Command]] = {}
        self._unsound: set[Tool] = set()
        self.policy = Policy()

    def declare_tools(self, one: Implementation) -> None:
        others = {name: listed for name, listed in self._everywhere.items() if listed.plugin != one.plugin}
        self._everywhere = others | self._ask(one, None, others)

    def _ask(self, one: Implementation, scope: Id | None, taken: Mapping[str, Listed]) -> dict[str, Listed]:
        tools = list(one(bot=self._kernel.bot(one.plugin), scope=scope))
        if not all(isinstance(tool, Tool) for tool in tools):
            raise Problem("register_tools must return tools. Put @tool(...) on each function")
        claim(
            {name: listed.plugin for name, listed in taken.items()},
            one.plugin,
            "tool",
            (t.name for t in tools),
        )
        return {tool.name: Listed(one.plugin, tool) for tool in tools}

    def declare_commands(self, plugin: str, commands: Collection[Command]) -> None:
        claim(
            {name: owner for name, (owner, _) in self._commands.items()},
            plugin,
            "command",
            (c.name for c in commands),
        )
        self._commands |= {command.name: (plugin, command) for command in commands}

    def drop_broken(self) -> None:
        plugins = self._kernel.plugins.all
        self._everywhere = {name: one for name, one in self._everywhere.items() if plugins[one.plugin].loaded}
        self._commands = {name: one for name, one in self._commands.items() if plugins[one[0]].loaded}

    def names(self, server: Id | None) -> set[str]:
        """Of the tools there, with those behind commands."""
        return {*self.tools(server), *(command.tool.name for _, command in self._commands.values())}

    def policy_in(self, config: CoreConfig) -> Policy:
        known = {*DEFAULTS, *self.names(None)}
        modes: dict[str, Mode] = {}
        for name, mode in config.policy.items():
            if mode not in ("allow", "ask", "deny"):
                raise wrong(f'policy.{name} must be "allow", "ask" or "deny".')
            listed = self._everywhere.get(name)
            effects = {rules.effect for rules in listed.tool.all_rules} if listed else {name}
            if mode == "allow" and effects <= ALWAYS_ASKS:
                raise wrong(f'policy.{name} cannot be "allow": such calls always ask. Use "ask" or "deny".')
            if name not in known:
                if nearest(name, DEFAULTS, SURE_TYPO) or nearest(name, known, 0.9):
                    raise unknown_key(("policy", name), known)
                if own := [tool for tool, one in self._everywhere.items() if one.plugin == name]:
                    raise wrong(
                        f"policy.{name} names a plugin. Name its tools ({', '.join(own)}), or list it under `disabled`."
                    )
            modes[name] = mode
        return Policy(modes, config.host_tools_in_channels)

    def unmatched(self) -> list[str]:
        known = {*DEFAULTS, *self.names(None)}
        return [
            f"config.toml: policy.{name} matches no effect, and no tool that is on everywhere."
            for name in self.policy.modes
            if name not in known
        ]

    def refresh(self, plugin: str, server: Id | None) -> None:
        if server is not None:
            self._by_server.pop(server, None)
            return
        self._by_server.clear()
        if one := self._kernel.plugins.of(plugin, "register_tools"):
            try:
                self.declare_tools(one)
            except Exception as error:
                self._everywhere = {
                    name: old for name, old in self._everywhere.items() if old.plugin != plugin
                }
                self._kernel.fault(plugin, "register_tools failed, so its tools are off", error)

    def tools(self, server: Id | None) -> Mapping[str, Listed]:
        if server is None:
            return self._everywhere
        if server not in self._by_server:
            own: dict[str, Listed] = {}
            for one in self._kernel.plugins.implementations("register_tools"):
                try:
                    if "scope" in one.parameters:
                        own |= self._ask(one, server, self._everywhere | own)
                except Exception as error:
                    self._kernel.fault(one.plugin, "register_tools failed for a server", error)
            if len(self._by_server) >= CACHED_SERVERS:
                del self._by_server[next(iter(self._by_server))]
            self._by_server[server] = self._everywhere | own if own else self._everywhere
        return self._by_server[server]

    def sound(self, listed: Listed) -> bool:
        """Schemas are built at first use, to keep the start short, so a wrong one is found only then."""
        if listed.tool in self._unsound:
            return False
        try:
            return isinstance(listed.tool.schema, dict)
        except Exception as error:
            self._unsound.add(listed.tool)
            self._kernel.plugins.all[
                listed.plugin
            ].detail = f"its tool {listed.tool.name} is off: {summary(error)}"
            self._kernel.fault(listed.plugin, f"the tool {listed.tool.name} is off", error)
            return False

    def usable(self, now: Situation) -> list[Tool]:
        """Those of which the asker may make some call here."""
        return [
            listed.tool
            for listed in self.tools(now.place.server).values()
            if self.sound(listed)
            and any(
                not isinstance(decide(listed.tool, rules, now, self.policy), Deny)
                for rules in listed.tool.all_rules
            )
        ]

    def commands(self) -> list[Command]:
        return [
            command for plugin, command in self._commands.values() if self.sound(Listed(plugin, command.tool))
        ]

    def of_command(self, command: Command) -> Listed | None:
        plugin, known = self._commands.get(command.name, ("", None))
        return Listed(plugin, known.tool) if known else None

    def modes(self) -> dict[str, str]:
        return {effect.value: DEFAULTS[effect] for effect in Effect} | dict(self.policy.modes)
