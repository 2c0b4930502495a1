"""Finds plugins, imports each alone, and checks its hooks."""

import inspect
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, NoReturn

import pluggy
from innkeep_sdk import API, Problem, guard
from innkeep_sdk.hooks import Hooks

from .logs import summary

IMPORT_SECONDS = 20
TIME_LIMITS = {"monitor": 20, "observe": 10, "export": 120, "erase": 600, "doctor": 60}
GENERATORS = ("lifespan", "model_call")


@dataclass
class Plugin:
    name: str
    version: str = ""
    state: Literal["starting", "running", "restarting", "broken", "disabled"] = "starting"
    detail: str = ""
    error: BaseException | None = None

    @property
    def loaded(self) -> bool:
        return self.state not in ("broken", "disabled")


@dataclass(frozen=True)
class Implementation:
    plugin: str
    hook: str
    function: Callable[..., Any]
    parameters: tuple[str, ...]

    @property
    def guard(self) -> bool:
        return getattr(self.function, "innkeep_guard", False)

    @cached_property
    def time_limit(self) -> float:
        return getattr(self.function, "innkeep_time_limit", TIME_LIMITS.get(self.hook, 5))

    def __call__(self, **arguments: object) -> Any:
        return self.with_those_of(arguments)

    def with_those_of(self, arguments: dict[str, object]) -> Any:
        if len(arguments) == len(self.parameters):
            return self.function(**arguments)
        return self.function(**{name: arguments[name] for name in self.parameters})


def refusing(one: Implementation) -> Implementation:
    """Stands in for a broken plugin's limit or guard, which must not simply lapse."""

    def refuse() -> NoReturn:
        raise Problem(
            f"The {one.plugin} plugin is broken. The owner must mend it, or list it under `disabled`."
        )

    return Implementation(one.plugin, one.hook, guard(refuse), ())


def import_alone(entry: EntryPoint) -> object:
    """In a thread, so that an import which hangs or calls `sys.exit` costs only its plugin."""
    outcome: list[object] = []

    def load() -> None:
        try:
            outcome.append(entry.load())
        except BaseException as error:
            outcome.append(error if isinstance(error, Exception) else RuntimeError(summary(error)))

    thread = threading.Thread(target=load, daemon=True)
    thread.start()
    thread.join(IMPORT_SECONDS)
    if not outcome:
        raise Problem(f"its import took over {IMPORT_SECONDS} s")
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


class Plugins:
    def __init__(
        self, disabled: Collection[str], only: Collection[str] | None = None, extra: Mapping[str, object] = {}
    ) -> None:
        self._manager = pluggy.PluginManager("innkeep")
        self._manager.add_hookspecs(Hooks)
        self._cache: dict[str, list[Implementation]] = {}
        self._refusing: list[Implementation] = []
        self.all: dict[str, Plugin] = {}
        for name, module in extra.items():
            self.all[name] = Plugin(name)
            self._register(name, lambda module=module: module)  # type: ignore[misc]
        entries = sorted(entry_points(group="innkeep"), key=lambda entry: entry.name)
        if missing := set(only or ()) - {entry.name for entry in entries}:
            raise Problem(f"The plugin {min(missing)} is not installed.")
        for entry in entries:
            if entry.name in self.all or (only is not None and entry.name not in only):
                continue
            self.all[entry.name] = Plugin(entry.name, entry.dist.version if entry.dist else "")
            if entry.name in disabled:
                self.all[entry.name].state = "disabled"
            else:
                self._register(entry.name, lambda entry=entry: import_alone(entry))  # type: ignore[misc]
        self.each("register_hookspecs", self._manager.add_hookspecs)
        self._check()

    def _register(self, name: str, load: Callable[[], object]) -> None:
        try:
            module = load()
            if (wanted := getattr(module, "INNKEEP_API", API)) > API:
                raise Problem(f"it was written for API {wanted}, and this Innkeep has {API}. Upgrade Innkeep")
            self._manager.register(module, name)
        except Exception as error:
            self.disable(name, error)

    def _check(self) -> None:
        for hook, caller in list(vars(self._manager.hook).items()):
            for found in caller.get_hookimpls():
                if hook in GENERATORS:
                    right, shape = (
                        inspect.isasyncgenfunction(found.function),
                        "an `async def` that yields once",
                    )
                elif hook.startswith("register_"):
                    right, shape = not inspect.iscoroutinefunction(found.function), "a plain `def`"
                else:
                    right, shape = inspect.iscoroutinefunction(found.function), "an `async def`"
                if not caller.has_spec() and not found.optionalhook:
                    self.disable(found.plugin_name, Problem(f"there is no hook named {hook}"))
                elif not right:
                    self.disable(found.plugin_name, Problem(f"its {hook} must be {shape}"))

    def disable(self, name: str, error: BaseException) -> None:
        self._cache.clear()
        plugin = self.all[name]
        if plugin.state == "broken":
            return
        plugin.state, plugin.error = "broken", error
        plugin.detail = str(error) if isinstance(error, Problem) else summary(error)
        for hook in ("model_call", "review_call", "message_intake", "render"):
            if (one := self.of(name, hook)) and (one.guard or hook in ("model_call", "review_call")):
                self._refusing.append(refusing(one))
        if self._manager.has_plugin(name):
            self._manager.unregister(name=name)
        self._cache.clear()

    def implementations(self, hook: str) -> list[Implementation]:
        """`tryfirst` ones, then by plugin name, then `trylast` ones."""
        if hook not in self._cache:
            caller = getattr(self._manager.hook, hook, None)
            found = sorted(
                caller.get_hookimpls() if caller else (),
                key=lambda one: (one.trylast - one.tryfirst, one.plugin_name != "core", one.plugin_name),
            )
            known = caller.spec.argnames if caller and caller.spec else ()
            self._cache[hook] = [
                # pluggy would silently not pass a parameter that has a default.
                Implementation(
                    one.plugin_name,
                    hook,
                    one.function,
                    (*one.argnames, *filter(known.__contains__, one.kwargnames)),
                )
                for one in found
            ] + [one for one in self._refusing if one.hook == hook]
        return self._cache[hook]

    def of(self, plugin: str, hook: str) -> Implementation | None:
        return next((one for one in self.implementations(hook) if one.plugin == plugin), None)

    def each(self, hook: str, use: Callable[[Any], object]) -> None:
        """Hand on what each implementation of a hook without parameters returns. A failure disables its plugin."""
        for one in self.implementations(hook):
            try:
                use(one())
            except Exception as error:
                self.disable(one.plugin, error)
