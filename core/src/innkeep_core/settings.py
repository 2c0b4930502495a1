"""Settings: stored for good, and read from memory."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast
from zoneinfo import ZoneInfo

import anyio
import msgspec
from innkeep_sdk import Id, Place, Problem, Setting, full_id
from innkeep_sdk import settings as known
from innkeep_sdk.events import SettingChanged

from .config import SURE_TYPO, nearest, time_zone, unknown_key, wrong

if TYPE_CHECKING:
    from .kernel import Kernel

T = TypeVar("T")

BUILT_IN = [value for value in vars(known).values() if isinstance(value, Setting)]


def with_full_ids(schema: dict[str, Any], value: object) -> object:
    """A Discord id as people copy it becomes one that can be compared."""
    if "x-picks" in schema and re.fullmatch(r"<?[#@!&]*[0-9]+>?", str(value).strip()):
        return full_id(str(value))
    if isinstance(value, list | tuple):
        return [with_full_ids(schema.get("items") or {}, item) for item in value]
    if isinstance(value, dict):
        return {
            key: with_full_ids(schema.get("additionalProperties") or {}, item) for key, item in value.items()
        }
    return value


class StoredSettings:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self._declared: dict[str, list[Setting[Any]]] = {}
        self._by_name: dict[str, Setting[Any]] = {}
        self._stored: dict[str, dict[Id, Any]] = defaultdict(dict)
        self._preset: dict[str, dict[Id, Any]] = defaultdict(dict)
        self._defaults: dict[str, Any] = {}
        # Held from each read or write of the store until the copy in memory agrees with it.
        self._changing = anyio.Lock()
        kernel.signals.on("setting", self._changed_elsewhere)

    def declare(self, plugin: str, settings: Sequence[Setting[Any]]) -> None:
        for other, theirs in self._declared.items():
            if both := {setting.name for setting in settings} & {setting.name for setting in theirs}:
                raise Problem(f"both {other} and {plugin} declare the setting {min(both)}")
        self._declared[plugin] = list(settings)
        self._by_name |= {setting.name: setting for setting in settings}

    def read_defaults(self) -> None:
        for name, value in self._kernel.config.core.settings.items():
            if name in self._by_name:
                try:
                    self._defaults[name] = self._checked(self._by_name[name], value)
                except Problem as problem:
                    raise wrong(f"settings.{problem}") from None
            elif nearest(name, self._by_name, SURE_TYPO):
                raise unknown_key(("settings", name), self._by_name)
            else:
                self._kernel.config.warnings.append(f"config.toml: no plugin has the setting {name}.")

    async def load(self) -> None:
        async with self._changing:
            stored: dict[str, dict[Id, Any]] = defaultdict(dict)
            for name, scope, text in await self._kernel.store.rows(
                "SELECT name, scope, value FROM core.settings"
            ):
                # A value of an absent plugin, or of a type that has changed, stays in the store unused.
                with suppress(KeyError, Problem):
                    stored[name][scope] = self._by_name[name].check(msgspec.json.decode(text))
            self._stored = stored

    async def _changed_elsewhere(self, text: str | None) -> None:
        if not text:
            return await self.load()
        name, _, scope = text.partition(" ")
        query = "SELECT value FROM core.settings WHERE name = $1 AND scope = $2"
        async with self._changing:
            value = await self._kernel.store.value(query, name, scope)
            self._stored[name].pop(scope, None)
            if value is not None and name in self._by_name:
                self._stored[name][scope] = self._by_name[name].check(msgspec.json.decode(value))
        self._kernel.events.emit(SettingChanged(name, scope))
        return None

    def get(self, setting: Setting[T], at: Place | Id | None) -> T:
        stored, preset = self._stored[setting.name], self._preset[setting.name]
        if stored or preset:
            for scope in (at.id, at.parent, at.category, at.server) if isinstance(at, Place) else (at,):
                if scope in stored:
                    return cast("T", stored[scope])
                if scope in preset:
                    return cast("T", preset[scope])
        return cast("T", self._defaults.get(setting.name, setting.default))

    def where(self, setting: Setting[T]) -> dict[Id, T]:
        return self._preset[setting.name] | self._stored[setting.name]

    def _checked(self, setting: Setting[Any], value: object) -> Any:
        checked = setting.check(with_full_ids(setting.schema, value))
        zone = checked and setting in (known.TIME_ZONE, known.SERVER_ZONE)
        return known.zone_name(checked) if zone else checked

    def _unknown_model(self, name: object) -> str | None:
        names = [endpoint.name for endpoint in self._kernel.models.endpoints()]
        return (
            f"There is no such endpoint. Choose from: {', '.join(names)}."
            if name and name not in names
            else None
        )

    def unmatched(self) -> list[str]:
        fault = self._unknown_model(self._defaults.get(known.MODEL.name))
        return [f"config.toml: settings.model: {fault}"] if fault else []

    async def set(self, setting: Setting[T], at: Place | Id, value: T) -> None:
        if setting.name not in self._by_name:
            raise TypeError(f"The setting {setting.name} is not in any register_settings")
        if isinstance(at, Place) and "channel" not in setting.levels:
            raise Problem(f"{setting.name} is set for a {setting.levels[0]}, not for a channel.")
        scope, parent, server = (at.id, at.parent, at.server) if isinstance(at, Place) else (at, None, None)
        checked = self._checked(setting, value)
        if setting is known.MODEL and (fault := self._unknown_model(checked)):
            raise Problem(fault)
        if setting is known.TOOL_ROLES:
            # A name that is already there may be of a plugin that is away.
            added = checked.keys() - self.get(known.TOOL_ROLES, at).keys()
            if unknown := added - self._kernel.catalog.names(scope):
                raise Problem(f'There is no tool "{min(unknown)[:64]}". /help lists them.')
        async with self._changing:
            await self._kernel.store.execute(
                "INSERT INTO core.settings VALUES ($1, $2, $3, $4, $5, $6) "
                "ON CONFLICT (name, scope) DO UPDATE SET value = excluded.value",
                *(setting.name, scope, parent, server, msgspec.json.encode(checked).decode(), setting.kept),
            )
            self._stored[setting.name][scope] = checked
        await self._announce(setting.name, scope)

    async def unset(self, setting: Setting[Any], at: Place | Id) -> None:
        scope = at.id if isinstance(at, Place) else at
        query = "DELETE FROM core.settings WHERE name = $1 AND scope = $2"
        async with self._changing:
            await self._kernel.store.execute(query, setting.name, scope)
            self._stored[setting.name].pop(scope, None)
        await self._announce(setting.name, scope)

    async def _announce(self, name: str, scope: Id) -> None:
        self._kernel.events.emit(SettingChanged(name, scope))
        await self._kernel.signals.tell_others("setting", f"{name} {scope}")

    async def forget(self, id: Id) -> None:
        async with self._changing:
            for name, scope in await self._kernel.store.rows(
                "DELETE FROM core.settings WHERE (scope = $1 OR parent = $1 OR server = $1) AND NOT kept "
                "RETURNING name, scope",
                id,
            ):
                self._stored[name].pop(scope, None)
                await self._announce(name, scope)

    def of_member(self, member: Id) -> dict[str, object]:
        return {name: values[member] for name, values in self._stored.items() if member in values}

    def preset(self, setting: Setting[T], at: Id, value: T) -> None:
        self._preset[setting.name][at] = value

    def declared(self) -> dict[str, list[Setting[Any]]]:
        return {
            name: found for name, found in self._declared.items() if self._kernel.plugins.all[name].loaded
        }

    def zone(self, member: Id, place: Place | None = None) -> ZoneInfo | None:
        name = self.get(known.TIME_ZONE, member) or self.get(known.SERVER_ZONE, place)
        return time_zone(name or self._kernel.config.core.time_zone)
