"""Someone who works the session page by switch."""

import json
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.players import truthful

SELECT, NEXT = "Enter", "Space"


def set_switches(page, **settings):
    stored = json.dumps(json.dumps({"deadSeconds": 0} | settings))
    page.add_init_script(f"localStorage['maskwright.switches'] ??= {stored}")


class Person:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.path = f"/v1{urlsplit(page.url).path}"
        self.sees("Question 1")

    @property
    def session(self):
        return self.server.http.get(self.path).json()

    def sees(self, text):
        expect(self.page.locator(".prompt")).to_contain_text(text)
        expect(self.page.locator("#panels")).to_have_attribute("aria-busy", "false")

    def press(self, key):
        self.page.keyboard.press(key)

    def hold(self, key, until):
        self.page.keyboard.down(key)
        expect(self.page.locator(".armed")).to_contain_text(until)
        self.page.keyboard.up(key)

    def answer(self):
        before = self.page.locator("#eyebrow").text_content()
        self.press(SELECT if truthful(self.session["question"]) else NEXT)
        expect(self.page.locator("#eyebrow")).not_to_have_text(before)

    def step_to(self, label, key=NEXT):
        for _ in range(12):
            if label in self.page.locator(".highlighted").text_content():
                return
            self.press(key)
        pytest.fail(f"{label} is not on offer")

    def choose(self, label):
        self.step_to(label)
        self.press(SELECT)

    def from_menu(self, label):
        self.hold(NEXT, "more")
        self.choose(label)

    def scan_to(self, label):
        """With the page's clock paused, wait for a choice to light up and press the switch."""
        self.page.clock.run_for(300)
        for _ in range(60):
            if label in "".join(self.page.locator(".highlighted").all_text_contents()):
                return self.press(SELECT)
            self.page.clock.run_for(600)
        return pytest.fail(f"{label} never lit up")

    def insist(self):
        while self.page.locator("#panels[aria-busy=false] #panel-sure").is_visible():
            self.press(SELECT)
