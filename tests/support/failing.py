"""Failing one of an operation's writes."""

import contextlib

from prompt_layers.errors import StoreUnavailable
from prompt_layers.store.change import Change


@contextlib.contextmanager
def failing_write(number, *, lands):
    """The write with this number, counted from 1, fails: before Redis has it, or after, as on a lost answer.

    Gives a list that has an item for each write so far.
    """
    commit, writes = Change.commit, []

    async def faulty(self, **options):
        writes.append(self)
        if len(writes) != number or lands:
            await commit(self, **options)
        if len(writes) == number:
            raise StoreUnavailable("Redis did not answer in time.")

    Change.commit = faulty
    try:
        yield writes
    finally:
        Change.commit = commit
