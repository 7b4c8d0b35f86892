"""How well themes are found: `python -m benchmarks.themes topics.json [--seeds 200]`.

The file holds requests labelled by intent: `{"domains": {domain: {intent: [text]}}, "unrelated": [text]}`, such as
a sample of CLINC150. Each seed makes one user with five planted themes among 40 unrelated requests, and one with
the unrelated requests alone. An insight counts as a theme if 80% of its messages are of one planted intent, and
no other insight has counted for that intent.
"""

import argparse
import functools
import json
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prompt_layers.language.loading import load_analyzer
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Citation, Conversation, Message, Switches, Turn
from workers.jobs.reading import read_turns
from workers.jobs.summarise import updated_summary
from workers.themes.discover import DAY, Theme, discover
from workers.themes.notes import Note, take_notes
from workers.themes.wording import describe

SIZES = (40, 25, 15, 10, 8)
UNRELATED = 40


@functools.cache
def notes_of(text: str) -> list[Note]:
    """Those of a conversation of this one message, by way of its summary."""
    analyzer = load_analyzer()
    read = read_turns(analyzer, [Turn((Message("", "user", text, 0),))], 0, None)
    summary = updated_summary(Conversation("", "", "", 0, 0), read, Switches(), None, analyzer)
    return take_notes([("", each) for each in summary.snippets], analyzer.encoder, allow_sensitive=False)


def themes_of(texts: Sequence[str], rng: random.Random) -> list[Theme]:
    notes = []
    for number, text in enumerate(texts):
        source = Citation(str(number), str(number))
        said_at = rng.uniform(0, 60) * DAY
        notes += [replace(note, source=source, said_at=said_at) for note in notes_of(text)]
    return discover(notes, load_analyzer().encoder, now=60 * DAY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("topics", type=Path)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000, help="the seeds below 1000 have been looked at")
    parser.add_argument("--show", type=int, default=1, help="print the insights of this many users")
    options = parser.parse_args()
    topics = json.loads(options.topics.read_text("utf-8"))
    domains, templates = topics["domains"], Templates()

    found = made = invented = 0
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        rng = random.Random(seed)
        labelled: list[tuple[str | None, str]] = [(None, text) for text in rng.sample(topics["unrelated"], UNRELATED)]
        for domain, size in zip(rng.sample(sorted(domains), len(SIZES)), SIZES, strict=True):
            intent, texts = rng.choice(sorted(domains[domain].items()))
            labelled += [(intent, text) for text in rng.sample(texts, size)]
        intents = set()
        for theme in themes_of([text for _, text in labelled], rng):
            if not (sentence := describe(theme, templates, allow_sensitive=False)):
                continue
            made += 1
            votes = Counter(labelled[int(note.source.message_id)][0] for note in theme.notes)
            winner, count = votes.most_common(1)[0]
            if winner and count >= 0.8 * len(theme.notes):
                intents.add(winner)
            if seed < options.first_seed + options.show:
                print(f"{theme.confidence:6} {len(theme.notes):3}  {sentence}")
        found += len(intents)
        invented += len(themes_of(rng.sample(topics["unrelated"], UNRELATED), rng))

    print(f"themes found               {found / len(SIZES) / options.seeds:.3f}")
    print(f"insights that are themes   {found / max(made, 1):.3f}")
    print(f"insights per aimless user  {invented / options.seeds:.3f}")


if __name__ == "__main__":
    main()
