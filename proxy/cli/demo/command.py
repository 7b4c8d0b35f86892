"""`memstrata demo`: a sample user's month, played through a real server that is thrown away afterwards."""


def demo() -> None:
    """Play a sample user's month, and show what a model is then told. Needs no key."""
    from proxy.cli.demo.display import run_demo

    run_demo()
