"""The subjects that a fact can have, and the groups in which a profile shows them."""

GROUPS = {
    "person": ("name", "age", "origin", "languages", "traits", "beliefs"),
    "home": ("home", "housing"),
    "work": ("employer", "occupation", "work", "education"),
    "family": ("partner", "children", "family", "pets"),
    "body": ("diet", "health"),
    "tools": ("tools", "project"),
    "things": ("vehicle", "belongings", "money", "services"),
    "interests": ("hobbies", "tastes", "goals"),
    "answers": ("answers",),
}
"""The subject "answers" is that of a wish about how the assistant should answer."""

ESSENTIAL = frozenset({"name", "answers", "home", "employer", "occupation", "partner", "children", "family", "diet"})
"""Said once and early, these matter in most conversations. Where not all facts fit, newer details go first."""

_GROUP_OF = {subject: group for group, subjects in GROUPS.items() for subject in subjects}


def group_of(subject: str | None) -> str:
    """ "other" for a fact that the workers have not labelled yet."""
    return _GROUP_OF.get(subject or "", "other")
