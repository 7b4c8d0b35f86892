"""Stepping in at the commits of an operation. The commits themselves are real."""

import contextlib
import itertools
from unittest import mock

from prompt_layers.errors import StoreUnavailable
from prompt_layers.store.change import Change


@contextlib.contextmanager
def at_commit(number, action, *, landed=False):
    """Awaits `action()` before the commit of that number, counted from 0, or after it if `landed`.

    Gives a list that is empty unless the operation got that far.
    """
    commit, reached, counter = Change.commit, [], itertools.count()

    async def stepping_in(change, **options):
        is_due = bool(change._steps) and not reached and next(counter) == number
        if is_due:
            reached.append(number)
        if is_due and not landed:
            await action()
        await commit(change, **options)
        if is_due and landed:
            await action()

    with mock.patch.object(Change, "commit", stepping_in):
        yield reached


async def fail():
    raise StoreUnavailable("The connection broke.")
