"""Model-labelled."""

import pytest

from prompt_layers.language.answers import asks_about, is_yes
from prompt_layers.records import Offer, Origin

TOM = Offer("forget", "Tom", Origin())
ALLERGY = Offer("forget", "my allergies", Origin(), ("I am allergic to peanuts.",))
CHAIR = Offer("remember", "I use a wheelchair.", Origin())


@pytest.mark.parametrize(
    ("offer", "reply"),
    [
        (TOM, "That removes 4 messages that mention Tom. Shall I go ahead?"),
        (TOM, "Do you want me to delete everything about **Tom**? This can't be undone."),
        (TOM, "I found 2 facts and 7 messages. Should I erase them?"),
        (TOM, "I can forget Tom for you. Just say yes to confirm."),
        (TOM, "I can remove what I have on Tom. Reply **yes** and I'll take care of it."),
        (TOM, "Before I go on: would you like me to go ahead and delete the notes on your brother Tom?"),
        (TOM, "Deleting what I know about Tom affects 3 chats. Are you sure?"),
        (TOM, "Would you like me to permanently delete the 3 messages about Tom (yes or no)?"),
        (
            TOM,
            "I haven't deleted anything yet. Shall I delete the messages that mention Tom from our past chats?",
        ),
        (TOM, "Nothing has been removed so far. Forgetting Tom would delete two messages. Do you want me to proceed?"),
        (ALLERGY, "I have that you can't have peanuts. Want me to delete the peanut allergy?"),
        (CHAIR, "That is a private detail. Would you like me to remember that you use a wheelchair?"),
        (CHAIR, "I haven't saved that, as it is sensitive. Should I save it?"),
        (Offer("forget", "", Origin()), "That would delete everything I know about you: 3 facts, 9 chats. Shall I?"),
        (Offer("forget", "Марину", Origin()), "Будут удалены 3 сообщения про Марину. Продолжить?"),
        (Offer("forget", "小王", Origin()), "这会删除两条关于小王的消息。确定要删除吗？"),
    ],
)
def test_a_reply_asks_about_the_offer(offer, reply):
    assert asks_about(reply, offer)


@pytest.mark.parametrize(
    ("offer", "reply"),
    [
        (TOM, "Would you like a soup recipe?"),
        (TOM, "Done, I have forgotten Tom."),
        (TOM, "Do you want to read the messages about Tom before I remove them?"),
        (TOM, "Before I erase Tom, would you like a backup?"),
        (TOM, "I can delete everything about Tom. Are you alright?"),
        (TOM, "Would you like tips on deleting Tom from your contacts?"),
        (CHAIR, "Before I save that: is your wheelchair electric?"),
        (Offer("forget", "小王", Origin()), "删除小王的内容之前，要先看看吗？"),
        (TOM, "Shall I suggest gifts for Tom?"),
        (TOM, "Shall I delete everything about Anna?"),
        (TOM, "That deletes 2 messages about Anna. Shall I?"),
        (TOM, "I can delete the messages about Tom. By the way, do you want a soup recipe?"),
        (TOM, "Shall I delete the messages about Tom? And do you want a soup recipe?"),
        (TOM, "Should I delete the messages about Tom, or keep them?"),
        (TOM, "Deleting Tom is permanent. Do you want to keep the messages?"),
        (TOM, "I could delete Tom. Would you rather not?"),
        (TOM, "Which messages about Tom should I delete?"),
        (TOM, "I won't delete anything. Is Tom your brother?"),
        (TOM, "I have deleted Tom. Anything else?"),
        (CHAIR, "Would you like me to list accessible hotels?"),
        (CHAIR, "Shall I save your flight number?"),
        (Offer("forget", "Марину", Origin()), "Могу удалить Марину. Хотите рецепт супа?"),
        (Offer("forget", "小王", Origin()), "可以删除小王。你想要汤的做法吗？"),
    ],
)
def test_a_reply_asks_about_something_else(offer, reply):
    assert not asks_about(reply, offer)


@pytest.mark.parametrize(
    "text",
    [
        *["yes", "Yes.", "YES!", "yep 👍", "ok go ahead", "Sure, thanks", "yes, delete it all", "Yes, forget Tom."],
        *["do it", "please do", "Confirm", "delete them", "yes, forget it", "yes I'm sure", "ya im sure"],
        *["да", "Да, удали", "好的", "是的，删除吧"],
    ],
)
def test_a_plain_yes(text):
    assert is_yes(text, TOM)


@pytest.mark.parametrize(
    "text",
    [
        *["no", "yes but keep the birthday", "yes, only the last one", "yes?", "ok, what would go?", "ok never mind"],
        *["yes, and book a table", "yes, forget Anna", "sure, keep it", "okay no", "yesterday was fun", "ok wait"],
        *["I don't think so", "Yes, save it", "fine, leave it", "ok thanks", "thanks", "Forget it.", "ok, forget it"],
        *["да нет", "ладно, забудь", "好的，但是保留生日"],
    ],
)
def test_anything_else_is_no_yes(text):
    assert not is_yes(text, TOM)
