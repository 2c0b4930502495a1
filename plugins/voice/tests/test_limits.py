"""What is too large is refused before any model is loaded."""

from innkeep_sdk import File
from innkeep_sdk.testing import open_inn
from msgspec.structs import replace


async def test_a_voice_message_of_over_25_mib_and_a_text_of_over_10_000_characters_are_refused(tmp_path):
    async with open_inn("voice") as inn:
        inn.model.script("Sorry.")
        message = inn.surface.write(inn.alice.member, inn.alice.dm, "", [File("a.ogg", b"", "audio/ogg")])
        recording = replace(message.attachments[0], voice=True, size=25 * 2**20 + 1)
        await inn.bot.turns.receive(replace(message, attachments=(recording,), addressed=True))
        assert "not transcribed: It is larger than 25 MiB." in inn.model.seen

        code, _, said = await inn.cli("voice", "say", "x" * 10_001, "-o", str(tmp_path / "a.wav"))
        assert code != 0 and "longer than 10,000 characters" in said
