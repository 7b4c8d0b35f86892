from prompt_layers.language.hash_cache import HashCache


def test_the_least_recently_used_value_is_dropped() -> None:
    cache = HashCache[int](2)
    cache.put("one", 1)
    cache.put("two", 2)
    cache.get("one")
    cache.put("half an emoji \ud83d", 3)

    assert [cache.get(text) for text in ("one", "two", "half an emoji \ud83d")] == [1, None, 3]
