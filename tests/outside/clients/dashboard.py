"""A user's round of the dashboard, in headless Chromium. Arguments: the browser's path, and the link to sign in by."""

import re
import sys

from playwright.sync_api import expect, sync_playwright

VIEWS = ["Search", "Memories", "Graph", "Injected", "Review", "History", "Queue", "Upkeep"]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
expect.set_options(timeout=30_000)


def go(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()
    expect(page.locator("h1:visible")).to_have_text(view)
    check_text_is_text(page)


def check_text_is_text(page):
    assert page.locator("#app :is(img, script, i, [onclick])").count() == 0, page.url
    assert page.evaluate("window.hacked") is None


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def search_correct_and_undo(page):
    page.keyboard.type("Which port does Heron listen on")
    expect(page.locator("#preview pre")).to_contain_text("port 8080 <img src=x")
    expect(page.locator("#latency")).to_contain_text(" ms")
    hit = page.locator("article", has=page.locator(".kind-fact"), has_text="port 8080")
    page.wait_for_load_state("networkidle")
    hit.locator("summary").click()
    expect(hit.locator("table")).to_contain_text("text")
    check_text_is_text(page)
    hit.get_by_role("link").click()

    page.get_by_text("Edit", exact=True).click()
    expect(page.locator("textarea")).to_have_value(re.compile("</script>$"))
    check_text_is_text(page)
    page.locator("textarea").fill("Heron listens on port 9090")
    press(page, "Save")
    expect(page.locator("#text")).to_have_text("Heron listens on port 9090")
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(page.locator("#text")).to_contain_text("port 8080")
    press(page, "Pin")
    expect(page.locator(".mark-pinned")).to_be_visible()


def flush_and_see_the_evidence(page):
    go(page, "Injected")
    expect(page.locator(".prompt")).to_contain_text("Which port does Heron listen on?")
    expect(page.locator("article").first).to_contain_text("Score")
    go(page, "Queue")
    expect(page.locator("time[data-in-ms]")).to_have_text(re.compile(r"in 4:5\d"))
    press(page, "Distil now")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    expect(page.locator("progress")).to_be_visible()

    go(page, "Memories")
    page.get_by_role("link", name="Backups run nightly").click()
    expect(page.locator(".conversation mark")).to_have_text("Backups run nightly")
    expect(page.locator(".by-assistant")).to_contain_text("It is 8080.")
    check_text_is_text(page)
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Forget")
    expect(page.locator("h1:visible")).to_have_text("Memories")


def walk_the_graph_and_the_pages(page):
    go(page, "Graph")
    page.get_by_label("Go to a memory").fill("Heron1")
    expect(page.locator(".node.here")).to_contain_text("Heron1")
    page.locator("a.node", has_text="Egret1").locator("circle").click()
    expect(page.locator(".node.here")).to_contain_text("Egret1")
    before = page.locator("#graph").get_attribute("viewBox")
    page.locator("#graph").press("+")
    assert page.locator("#graph").get_attribute("viewBox") != before
    page.get_by_label("kind", exact=True).select_option("page")
    expect(page.locator("a.node")).to_have_count(3)
    page.locator("a.node", has_text="wiki/heron").locator("circle").click()
    expect(page.locator(".node.here")).to_contain_text("wiki/heron")
    page.locator("article a").click()
    page.locator("#text").get_by_role("link", name="Egret").first.click()
    expect(page.locator("h1:visible")).to_have_text("wiki/egret")


def use_the_keyboard_and_a_phone(page):
    go(page, "Upkeep")
    press(page, "Take a snapshot")
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    page.keyboard.press("2")
    expect(page.locator("h1:visible")).to_have_text("Memories")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("#text")).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    for view in VIEWS:
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=sys.argv[1], args=OFFLINE)
    page, errors, addresses = browser.new_page(), [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    page.on("request", lambda request: addresses.add(request.url.split("/")[2]))
    page.goto(sys.argv[2])
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.reload()
    expect(page.get_by_role("searchbox")).to_be_focused()
    search_correct_and_undo(page)
    flush_and_see_the_evidence(page)
    walk_the_graph_and_the_pages(page)
    use_the_keyboard_and_a_phone(page)
    assert not errors and len(addresses) == 1, (errors, addresses)

    stranger = browser.new_page()
    stranger.goto(sys.argv[2])
    expect(stranger.get_by_role("button", name="Sign in")).to_be_visible()
