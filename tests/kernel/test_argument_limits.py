"""Each limit that the reference gives for a tool's argument holds at the gate."""

from innkeep_sdk.testing import open_inn

PLUGINS = (
    "files",
    "host",
    "mcp",
    "memory",
    "monitor",
    "sandbox",
    "search",
    "skills",
    "tasks",
    "usage",
    "voice",
)


def past(schema):
    """For each limit in a schema, a value that passes it by one, and the limit."""
    if most := schema.get("maxLength"):
        yield "x" * (most + 1), f"length <= {most}"
    if most := schema.get("maxItems"):
        yield [least(schema["items"])] * (most + 1), f"length <= {most}"
    if most := schema.get("maximum"):
        yield most + 1, f"<= {most}"
    for branch in schema.get("anyOf", ()):
        yield from past(branch)
    yield from (([value], limit) for value, limit in (past(schema["items"]) if schema.get("items") else ()))
    for name, inner in schema.get("properties", {}).items():
        yield from (({name: value}, limit) for value, limit in past(inner))


def least(schema):
    if schema.get("type") == "object":
        return {name: least(schema["properties"][name]) for name in schema["required"]}
    return [least(schema["items"])] if schema.get("type") == "array" else "x"


async def test_an_argument_past_its_limit_is_refused_by_name():
    async with open_inn(*PLUGINS) as inn:
        tools = [tool for theirs in inn.bot.tools.installed().values() for tool in theirs]
        cases = [(tool.name, *case) for tool in tools for case in past(tool.schema)]
        for name, arguments, limit in cases:
            result = await inn.alice.call(name, **arguments)
            assert result.error and limit in result.text and f"$.{min(arguments)}" in result.text, name
    assert {"ui_publish", "knowledge_remember", "history_read"} <= {name for name, _, _ in cases}
