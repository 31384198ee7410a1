"""What a user does and sees on the page."""

from playwright.sync_api import expect

from tests.projects import WINDOW


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def follow(place, name):
    place.get_by_role("link", name=name, exact=True).click()


def labelled(page, label):
    return page.get_by_label(label, exact=True)


def start_sql(page, sql):
    labelled(page, "SQL").fill(sql)
    labelled(page, "SQL").press("Control+Enter")


def run_sql(page, sql):
    start_sql(page, sql)
    expect(page.locator(".panel:not(.outdated) .answer")).to_be_visible()


def set_window(page, days=WINDOW):
    for label, day in zip(("From", "To"), days.split(".."), strict=True):
        labelled(page, label).fill(day)


def expect_rows(place, rows):
    expect(place.locator("tbody tr")).to_have_count(len(rows))
    expect(place.locator("tbody td")).to_have_text([cell for row in rows for cell in row])


def state(place, name):
    return place.locator(f'[data-state="{name}"]')


def expect_to_fit_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.set_viewport_size({"width": 1280, "height": 900})
