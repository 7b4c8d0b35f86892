from prompt_layers.records import Owner
from proxy.upstream.known_steps import KnownSteps

ANN = Owner("app", "ann")
BOB = Owner("app", "bob")


def test_a_step_holds_for_its_kind_of_request_and_expires_however_often_it_is_used():
    now = [0]
    steps = KnownSteps(lambda: now[0])
    steps.note_success("kind", ANN, "no_tools", after_refusal=True)
    now[0] = 3_500
    steps.note_success("kind", ANN, "no_tools", after_refusal=False)
    assert [steps.first_step(kind, BOB) for kind in ("kind", "another")] == ["no_tools", "full"]
    now[0] = 3_700
    assert steps.first_step("kind", ANN) == "full"


def test_a_refusal_of_what_lately_worked_holds_briefly_and_for_one_user():
    now = [0]
    steps = KnownSteps(lambda: now[0])
    steps.note_success("kind", BOB, "full", after_refusal=False)
    steps.note_success("kind", ANN, "no_tools", after_refusal=True)
    assert [steps.first_step("kind", owner) for owner in (ANN, BOB)] == ["no_tools", "full"]
    now[0] = 700
    assert steps.first_step("kind", ANN) == "full"


def test_the_oldest_kinds_make_room():
    steps = KnownSteps(lambda: 0)
    for number in range(10_001):
        steps.note_success(str(number), ANN, "no_tools", after_refusal=True)
    assert [steps.first_step(kind, ANN) for kind in ("0", "10000")] == ["full", "no_tools"]
