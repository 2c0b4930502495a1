"""Memory and the cost of a turn over a long run of the real process, at each tenth of the way.

    python benchmarks/endurance.py [--turns 100000]

A thousand members talk in 200 channels, eight at a time. Every tenth turn calls a tool. Memory is read
every 100 turns, since it swings with DuckDB's checkpoints.
"""

import argparse
import asyncio
import itertools
import statistics

from _contest import contestant, loopback


async def main(turns: int) -> None:
    free = {"models": {"endpoints": {"main": {"free": True}}}}
    async with contestant("Innkeep", config=free) as one:
        server, numbers = one.server, itertools.count()
        channels = [server.add_channel(f"c{number}") for number in range(200)]
        people = [server.add_member(f"m{number}") for number in range(1000)]
        await one.start()
        server.model.default = lambda prompt: (
            loopback.call("bot_info") if prompt.question.endswith("0") and not prompt.results else "OK."
        )

        readings: list[float] = []

        async def talk(own: list[object], count: int) -> None:
            for channel in itertools.islice(itertools.cycle(own), count):
                number = next(numbers)
                await asyncio.wait_for(one.mention(channel, f"question {number}", people[number % 1000]), 120)
                for record in (server.model.requests, server.discord.requests):
                    record.clear()
                if number % 100 == 0:
                    readings.append(one.process.memory_info().rss / 2**20)

        print(f"{'turns':>8} {'mean MiB':>9} {'most':>5} {'processor ms a turn':>20}")
        for tenth in range(1, 11):
            before = sum(one.process.cpu_times()[:2])
            await asyncio.gather(*(talk(channels[lane::8], turns // 80) for lane in range(8)))
            await one.rest()
            spent = sum(one.process.cpu_times()[:2]) - before
            memory = f"{statistics.mean(readings):9.0f} {max(readings):5.0f}"
            print(f"{tenth * turns // 10:8} {memory} {10_000 * spent / turns:20.1f}", flush=True)
            readings.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    asyncio.run(main(parser.parse_args().turns))
