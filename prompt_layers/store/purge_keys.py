"""The keys that record how far deleted text has been purged from Redis's journal.

The embedded store's keeper imports this module, so it must not import redis-py.
"""

PURGED = "memstrata:purged"
"""The value that `keys.DELETIONS` had when the last successful rewrite started."""
PURGE_FAILURE = "memstrata:purge_failure"
"""Why the last purge failed. `/health` shows it, so it names no path."""
PURGE_FAILURE_SECONDS = 900
"""Each failed attempt renews the key. It expires so that it does not stay after purging is switched off."""

REWRITE_FAILED = "Redis could not rewrite its journal, and its disk may be full"
