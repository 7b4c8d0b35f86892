"""What a visitor does on a page."""


def press(page, name):
    page.get_by_role("button", name=name).click()


def enter(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")
