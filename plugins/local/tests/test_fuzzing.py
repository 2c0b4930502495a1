"""Whatever names a model, and whatever a model replies, gives a value or a sentence."""

import json
from contextlib import suppress

import pytest
from fuzzing import DEEP, damaged, made_of, reshaped
from hypothesis import example, given
from innkeep_local import prompted
from innkeep_local.catalog import choices
from innkeep_sdk import Problem

CALL = {"tool": "look", "arguments": {"at": ["x"]}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@given(made_of("https://", "hf.co/", "owner/repo", "/blob/main/", ".gguf", ":Q8_0", "?", "../", "~", most=5))
@example(typed="x" * 300)
@example(typed="~\0")
def test_any_model_name_stays_in_the_cache_or_is_refused(home, typed):
    with suppress(Problem):
        for model in choices(typed, home, home / "cache", 10**10):
            assert model.folder(home / "cache").resolve().parent == home / "cache"


@given(reshaped(CALL).map(json.dumps) | damaged(json.dumps(CALL), made_of(*'{}[]",', most=2)))
@example("[]")
@example(DEEP)
def test_any_reply_is_a_well_formed_call_or_none(reply):
    for call in prompted._calls(reply):
        assert isinstance(call.name, str)
        assert json.loads(call.arguments) == json.loads(reply)["arguments"]
