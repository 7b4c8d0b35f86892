"""The stated limits. docs/reference.md lists them for users."""

BODY_BYTES = 50 * 2**20
BODY_VALUES = 500_000
"""Objects, lists, strings and numbers in one JSON body."""
ARRIVAL_SECONDS = 60
ARRIVAL_BYTES_A_SECOND = 10_000
"""A request has ARRIVAL_SECONDS to arrive, and one more for each so many bytes of its body."""
MODEL_CHARS = 256
ID_CHARS = 256
TITLE_CHARS = 200
QUERY_CHARS = 2_000

MESSAGE_CHARS = 100_000
"""A longer message goes upstream whole, and is stored cut to this length."""
CONVERSATION_MESSAGES = 20_000
"""In one posted or imported conversation."""
APPENDED_MESSAGES = 1_000
"""In one request that appends to a conversation."""
TAKEN_IDS = 20_000
TAKEN_DAYS = 30
"""How many ids of a user's appended messages are kept apart from the messages, and for how long."""

FACT_CHARS = 500
ACTIVE_FACTS = 1_000
"""Per user, and per team. Guesses make room for what was stated; past that a new fact is refused."""
PAST_FACTS = 500
"""Superseded, retired and expired facts in each of a user's scopes; the oldest go first."""
FACT_ORIGINS = 20
PASTED_MEMORIES = 500
"""In one text that is pasted into the web page."""
SYNC_RECORDS = 1_000
TOMBSTONES = 500
COMMANDS = 100
"""Things to remember or to forget in one message. The model is told of those past it."""
OFFER_SECONDS = 86_400
"""How long an offer waits for a yes."""

TEAMS = 10_000
"""In one app."""
TEAM_MEMBERS = 1_000_000
TEAMS_OF_A_USER = 20
"""Besides `everyone`."""

IMPORT_BYTES = 32 * 2**30
"""Of JSON in one import, unpacked."""
IMPORT_FILES = 200_000
"""In one import, images included."""
IMPORT_ARCHIVES = 200
IMPORT_EXPANSION = 200
"""How many times its packed size a large file in an archive may be."""
IMPORT_DEPTH = 100
IMPORT_CONVERSATION_BYTES = 128 * 2**20
IMPORT_CONVERSATION_VALUES = 3_000_000
"""JSON values in one conversation. It is held in memory whole, so these two bound the importer's memory."""

PAGE_ITEMS = 1_000
REPORTED_PASSAGES = 100
"""The messages that the API lists in the report of a deletion."""
DEBUG_RECORDS = 50
RESPONSE_IDS = 2_000
RESPONSE_DAYS = 30
"""How many of a user's responses, and for how long, `previous_response_id` may name."""
REPLY_IDS = 20_000
"""How many of the items and containers in those responses a user's request may name."""
LINK_HOURS = 30 * 24
"""The longest that a link to the web page may work."""
UPLOAD_BYTES = 4 * 2**30
"""Of a file that is imported through the web page."""
