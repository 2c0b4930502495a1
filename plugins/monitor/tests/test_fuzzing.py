"""The rules read any message."""

from datetime import UTC, datetime

from fuzzing import made_of
from hypothesis import given
from innkeep_monitor.rules import REASONS, settled_by
from innkeep_sdk import Member, Message, Place, PlaceKind

PLACE, ME = Place("test:1", PlaceKind.CHANNEL, "general"), Member("test:2", "Innkeep")


def rule_for(text):
    message = Message("test:3", PLACE, Member("test:4", "alice"), text, datetime(2026, 1, 1, tzinfo=UTC))
    return settled_by(message, [], ME, False)


@given(made_of("https://", "<:a:1>", ":a:", "!", "?", "吗", "_", "how ", "bot"))
def test_any_message_gets_a_reason_and_one_that_names_the_bot_goes_on(text):
    assert rule_for(text) in (None, *REASONS)
    assert rule_for(f"Innkeep, {text}") is None
