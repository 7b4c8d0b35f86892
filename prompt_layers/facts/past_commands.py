"""A "forget" in history that was posted, imported or missed. It acts only on the turns that come with it."""

from collections.abc import Sequence

from prompt_layers.facts import conflicts, cuts, removal, statements, targets
from prompt_layers.facts.fact_passages import FactPassages
from prompt_layers.language import answers, intent, keywords, speech
from prompt_layers.language.rules import language_of
from prompt_layers.records import Fact, Origin, Turn

_MOST_COMMANDS = 50


def apply_past_forgets(turns: Sequence[Turn]) -> list[Turn]:
    """Under the rules of a chat: one fact that is named whole goes, and anything wider only after a yes."""
    left = list(turns)
    commands = [
        (position, command)
        for position, turn in enumerate(turns)
        for command in intent.detect(removal.user_text(turn))
        if isinstance(command, intent.Forget) and command.target
    ]
    stated = [_facts_in(turn) for turn in turns[: commands[-1][0]]] if commands else []
    for position, command in commands[-_MOST_COMMANDS:]:
        known = list({fact.text: fact for facts in stated[:position] for fact in facts}.values())
        named = targets.named_whole(command.target, known) if command.is_order(opens_chat=position == 0) else None
        topics = []
        if named:
            texts = [named.text]
        elif _was_confirmed(command, turns[position : position + 2]):
            texts = [fact.text for fact in targets.facts_about(command.target, known)]
            if targets.is_statement(command.target):
                texts.append(command.target)
            else:
                topics = list(keywords.topic_traces(command.target))
        else:
            continue
        doomed = [FactPassages(fact) for facts in stated[:position] for fact in facts if fact.text in texts]
        doomed += [FactPassages(Fact("", text)) for text in texts]
        for earlier in range(position + 1):
            if topics:
                left[earlier] = removal.without_topic(left[earlier], topics)
            for fact in doomed:
                left[earlier] = fact.remove_from(left[earlier], "", "past")
        if command.alone:
            left[position] = cuts.remove_turn(left[position])
    return left


def _facts_in(turn: Turn) -> list[Fact]:
    found = []
    for message in turn.messages:
        if message.role == "user":
            asked = [each for each in intent.detect(message.text) if isinstance(each, intent.Remember)]
            for each in asked or _about_the_user(message.text):
                origins = (Origin("past", message.id, each.quote),)
                found.append(Fact("", each.text, each.kind, key=conflicts.derive_key(each.text), origins=origins))
    return found


def _about_the_user(text: str) -> list[intent.Remember]:
    """The clauses that a "forget" could name. No guesses have been made of this history yet."""
    found = []
    for sentence in speech.earnest_sentences(text):
        for span in statements.clause_spans(sentence.view, language_of(sentence.view)):
            clause = sentence.text[span.start : span.stop].strip(" ,;")
            if targets.is_statement(clause) and not clause.endswith(("?", "？")):
                found.append(intent.Remember(clause, "fact", clause))
    return found


def _was_confirmed(command: intent.Forget, turns: Sequence[Turn]) -> bool:
    """`turns` are the command's own and the next."""
    offer = answers.offer_for(command.target)
    reply = "\n".join(message.text for message in turns[0].messages if message.role == "assistant")
    is_yes = len(turns) == 2 and answers.is_yes(removal.user_text(turns[1]), offer, reply)
    return is_yes and answers.asks_about(reply, offer)
