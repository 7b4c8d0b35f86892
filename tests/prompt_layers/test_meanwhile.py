import asyncio

import pytest

from prompt_layers.meanwhile import meanwhile


@pytest.mark.parametrize(("rounds", "order"), [(0, ["task", "work"]), (3, ["work", "task"])])
async def test_the_work_fills_a_wait_but_lets_a_task_that_is_ready_go_first(rounds, order):
    done = []
    meanwhile(lambda: done.append("work"))
    for _ in range(rounds + 1):
        await asyncio.sleep(0)
    done.append("task")
    await asyncio.sleep(0)
    assert done == order
