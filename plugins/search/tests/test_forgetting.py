"""Export, erasure, opting out, and the index as something derived."""

import json
import shutil

import pytest
from innkeep_sdk import bare_id

# It shares no first letter with another term, so the term dictionary holds it whole.
RARE = "zq7xv9kw"


def by(person, text):
    return {"author": {"id": bare_id(person.id), "name": person.member.name}, "content": text}


async def test_an_erased_member_is_gone_and_an_import_does_not_bring_them_back(either):
    inn = either.inn
    await either.watch()
    path = either.export(by(inn.alice, "cello lessons"), by(inn.bob, "cello strings"))
    await either.load(path)
    await inn.alice.say("cello recital")
    exported = json.dumps(json.loads(await inn.bot.privacy.export(inn.alice.id)))
    assert ["lessons" in exported, "recital" in exported, "strings" in exported] == [True, True, False]

    assert await inn.bot.privacy.erase("member", inn.alice.id) == []
    assert "Imported 0 messages" in await either.load(path)
    assert await either.texts("cello") == ["cello strings"]
    assert "cello" not in (await inn.bot.privacy.export(inn.alice.id)).decode()
    await inn.advance(1)
    await inn.alice.say("cello again")
    assert "cello again" in await either.texts("cello")


@pytest.mark.parametrize(
    ("kind", "id", "left"), [("place", "77", ["oboe 3", "oboe 4"]), ("server", "7", ["oboe 4"])]
)
async def test_an_erased_place_or_server_stays_out(either, kind, id, left):
    either.export("oboe 1")
    either.export("oboe 2", channel="78", type="GuildPublicThread", categoryId="77")
    either.export("oboe 3", channel="79")
    either.export("oboe 4", channel="80", guild="8")
    await either.load(either.folder)
    await either.inn.bot.privacy.erase(kind, f"discord:{id}")
    await either.load(either.folder)
    assert sorted(await either.texts("oboe")) == left


async def test_an_older_export_does_not_bring_back_a_deleted_message(either):
    inn = either.inn
    await either.watch()
    message = await inn.alice.say("regrettable")
    await inn.alice.delete(message)
    assert await either.texts("regrettable") == []
    await either.load(either.export({"id": bare_id(message.id), "content": "regrettable"}))
    assert await either.texts("regrettable") == []


async def test_opting_out_removes_old_messages_and_outlives_erasure(history):
    inn = history.inn
    await history.watch()
    await inn.alice.say("harp one")
    await inn.bob.say("harp two")
    assert len(await history.texts("harp")) == 2
    await inn.alice.call("/history opt-out")
    await inn.bot.privacy.erase("member", inn.alice.id)
    await inn.advance(1)
    await inn.alice.say("harp three")
    assert await history.texts("harp") == ["harp two"]
    assert "harp three" not in (await inn.bob.call("history_read")).text
    await inn.alice.call("/history opt-in")
    await inn.alice.say("harp four")
    assert sorted(await history.texts("harp")) == ["harp four", "harp two"]


@pytest.mark.parametrize("how", ["erased", "deleted"])
async def test_removed_text_leaves_the_index_files(history, how):
    inn = history.inn
    await history.watch()
    await history.status("read to its first")
    message = inn.surface.write(inn.alice.member, inn.general, RARE)
    path = history.export(
        {"id": bare_id(message.id), **by(inn.alice, RARE)}, "kept", channel=bare_id(inn.general.id)
    )
    await history.load(path)
    assert RARE.encode() in history.index_files()
    if how == "erased":
        await inn.bot.privacy.erase("member", inn.alice.id)
    else:
        await inn.alice.delete(message)
        assert await history.texts(RARE) == []
        await inn.advance(3600)
    assert RARE.encode() not in history.index_files()
    assert await history.texts("kept") == ["kept"]


async def test_erased_text_leaves_the_files_of_a_postgres_index(start, postgres):
    async with start(store_url=postgres.new_database()) as history:
        inn = history.inn
        await history.load(history.export(by(inn.alice, RARE), "kept"))

        async def on_disk():
            await inn.bot.store.execute("CHECKPOINT")
            return await inn.bot.store.value(
                """SELECT bool_or(position($1::bytea IN pg_read_binary_file(pg_relation_filepath(oid))) > 0)
                FROM pg_class WHERE relnamespace = 'search_index'::regnamespace""",
                RARE.encode(),
            )

        assert await on_disk()
        await inn.bot.privacy.erase("member", inn.alice.id)
        await inn.advance(86401)
        assert not await on_disk()


@pytest.mark.parametrize("fault", ["lost", "stale", "damaged"])
async def test_the_index_is_repaired_from_the_store(start, tmp_path, fault):
    home, old = tmp_path / "home", tmp_path / "old"
    home.mkdir()
    async with start(home=home) as history:
        await history.load(history.export(by(history.inn.alice, "flute one"), "flute two"))
        folder = history.inn.bot_of("search").folder()
    shutil.copytree(folder, old)
    async with start(home=home) as history:
        await history.inn.bot.privacy.erase("member", history.inn.alice.id)
        await history.load(history.export({"id": "3", "content": "flute three"}))
    if fault == "damaged":
        (folder / "words/meta.json").write_text("{")
    else:
        shutil.rmtree(folder)
    if fault == "stale":
        shutil.copytree(old, folder)
    async with start(home=home) as history:
        assert sorted(await history.texts("flute")) == ["flute three", "flute two"]
        assert b"flute one" not in history.index_files()


async def test_two_processes_share_a_postgres_index(start, postgres):
    url = postgres.new_database()
    async with start(store_url=url) as one, start(store_url=url) as other:
        await one.load(one.export(by(one.inn.alice, "tuba one"), "tuba two"))
        assert len(await other.texts("tuba")) == 2
        await other.inn.bot.privacy.erase("member", one.inn.alice.id)
        assert await one.texts("tuba") == ["tuba two"]
