"""Works the server's page as a person would: by what is written on it."""

import re

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
# Longer than the time within which the page takes a second press for a double click.
A_GLANCE = 550
expect.set_options(timeout=60_000)


class Tab:
    def __init__(self, page, url=None):
        self.page = page
        if url:
            page.goto(url)
            self.ready()

    def ready(self):
        expect(self.page.locator("body")).to_have_attribute("aria-busy", "false")

    def reload(self):
        self.page.reload()
        self.ready()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.ready()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, *names):
        for name in names:
            self.button(name).click()
            self.ready()

    def field(self, label):
        dialog = self.page.locator("dialog[open]")
        within = dialog if dialog.count() else self.page
        return within.get_by_label(re.compile(f"^{re.escape(label)}")).first

    def go(self, view):
        self.page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
        expect(self.page).to_have_title(f"{view} · tagloom")
        self.ready()

    def follow(self, text):
        """Opens the text in a list that has these words."""
        self.page.locator(".texts a", has_text=text).click()
        expect(self.page.get_by_role("application")).to_be_visible()
        self.ready()

    def sign(self, name):
        self.field("Your name").fill(name)
        self.page.locator("main").click(position={"x": 1, "y": 1})

    def accept(self):
        self.page.wait_for_timeout(A_GLANCE)
        self.press("Enter")

    def word(self, text):
        return self.page.locator(".word").get_by_text(text, exact=True)

    def words(self):
        return " ".join(self.page.locator(".word").all_text_contents())

    def mark(self, label, role="own"):
        return self.page.locator(f".grid .mark.{role}", has_text=label)

    def marks(self):
        """The label of each mark that is shown, with the words above it."""
        script = """marks => marks.map((mark) => {
            const box = mark.getBoundingClientRect();
            const isAbove = ({x, width}) => box.left < x + width / 2 && x + width / 2 < box.right;
            const words = [...mark.parentNode.querySelectorAll(".word")];
            const above = words.filter((word) => isAbove(word.getBoundingClientRect()));
            return [above.map((word) => word.textContent).join(" "), mark.querySelector("bdi").textContent];
        })"""
        return [tuple(mark) for mark in self.page.locator(".grid .mark.own").evaluate_all(script)]

    def drag(self, start, end):
        start.hover()
        self.page.mouse.down()
        self.page.mouse.move(*middle(end), steps=4)
        self.page.mouse.up()

    def draw(self, first, last, label):
        self.drag(self.word(first), self.word(last))
        self.click(label)

    def says(self, text, where="#notice"):
        expect(self.page.locator(where)).to_contain_text(text)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
