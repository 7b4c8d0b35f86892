from hypothesis import given, settings
from hypothesis import strategies as st

from prompt_layers.language.phrase_search import Phrases

LETTERS = st.sampled_from("abя密😀\ud83d ")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(LETTERS, min_size=1, max_size=3).map("".join)), st.lists(LETTERS).map("".join))
def test_it_finds_what_looking_for_each_phrase_would(phrases, text):
    assert Phrases(phrases).found_in(text) == [each for each in dict.fromkeys(phrases) if each in text]
