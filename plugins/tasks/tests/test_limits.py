"""The limits of cards and of the task list."""


async def test_a_card_has_5500_characters_and_its_link_500(inn):
    async def publish(**more):
        return await inn.alice.call("ui_publish", title="t" * 100, text="x" * 4000, **more)

    def fields(length):
        return [{"name": "n" * 200, "value": "v" * 500}, {"name": "n" * 200, "value": "v" * length}]

    assert not (await publish(fields=fields(500))).error
    assert "1 to 5500 characters in all" in (await publish(fields=fields(501))).text
    link = {"label": "Go", "url": "https://".ljust(500, "a")}
    assert not (await publish(buttons=[link])).error
    assert "at most 500 characters" in (await publish(buttons=[link | {"url": link["url"] + "a"}])).text


async def test_a_member_at_the_most_open_tasks_must_close_one(opened):
    async with opened(tasks={"max_tasks": 2}) as inn:
        made = [await inn.alice.call("/task create", title=title) for title in "abc"]
        assert [result.error for result in made] == [False, False, True]
        assert made[2].text == "A member can have 2 open tasks at most. Close one first."
        assert not (await inn.bob.call("/task create", title="d")).error
