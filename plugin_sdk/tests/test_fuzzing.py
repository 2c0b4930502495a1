"""Whatever is typed as a setting, a zone or an address gives a value or a sentence."""

from contextlib import suppress
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from fuzzing import made_of
from hypothesis import example, given, settings
from hypothesis import strategies as st
from innkeep_sdk import Problem
from innkeep_sdk.net import is_public
from innkeep_sdk.settings import Setting, zone_name

KINDS = [
    (bool, False),
    (int, 0),
    (float, 0.0),
    (tuple[str, ...], ()),
    (dict[str, int], {}),
    (Literal["a"], "a"),
]
SETTINGS = [Setting("tea", kind, default, "Tea.") for kind, default in KINDS]


@example(SETTINGS[2], "nan")
@example(SETTINGS[4], "[" * 5000)
@given(st.sampled_from(SETTINGS), made_of(*'{}[]":,-.1ae', "on", "true", '{"a":1}', most=4))
def test_any_text_gives_a_valid_setting_or_is_refused_by_name(setting, typed):
    try:
        value = setting.parse(typed)
    except Problem as problem:
        assert str(problem).startswith("tea")
    else:
        assert isinstance(value, type(setting.default)) and setting.check(value) == value


# Each example lists the zones on the disk.
@settings(max_examples=settings().max_examples // 10)
@given(st.sampled_from(sorted(available_timezones())), made_of("/", "..", "utc", "berlin", most=2))
def test_a_zone_is_found_in_any_case_and_nothing_else_is(zone, noise):
    assert zone_name(zone.upper().replace("_", " ")) == zone
    with suppress(Problem):
        assert ZoneInfo(zone_name(noise)).key.lower().endswith(noise.strip().lower())


@given(st.ip_addresses(v=4), st.sampled_from(["::ffff:{}", "64:ff9b::{}", "::ffff:{}%1"]))
def test_an_address_is_as_public_as_the_one_that_it_carries(address, form):
    assert is_public(form.format(address)) == is_public(str(address))
