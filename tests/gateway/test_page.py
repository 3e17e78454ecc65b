"""The web page, in Chromium, against a real `intarsia serve`."""

import base64
import os
import shutil
from contextlib import contextmanager

import pytest
from figures import BAR_AND_DISC, DISC_AND_BAR, RED_DISC, encode, figure, random_file
from playwright.sync_api import expect, sync_playwright
from processes import Served

from intarsia import Client, Upload
from intarsia.common.settings import DEFAULT_MODEL
from intarsia.search.registry import BUILT_IN

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="chromium is not on PATH")

PATIENCE_MILLISECONDS = 120_000  # The first search of a mode compiles its loops.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
MARKUP = '<img src=x onerror="document.title=1">&amp; "?#'
FILLERS, PAGE_SIZE = 34, 30
DISC_BOX = 8 / 128, 40 / 128, 56 / 128, 88 / 128

# Playwright cannot see the body of a request that holds a file.
RECORD_SEARCHES = """
    const realFetch = fetch;
    window.fetch = (url, options) => {
        const { body } = options;
        if (url === "v1/Search") window.lastSearch = body instanceof FormData ? [...body] : JSON.parse(body);
        return realFetch(url, options);
    };
"""
HAND_OVER_FILE = """([kind, data]) => {
    const files = new DataTransfer();
    files.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "given.png"));
    const options = { bubbles: true, cancelable: true, dataTransfer: files, clipboardData: files };
    const Event = kind === "paste" ? ClipboardEvent : DragEvent;
    document.body.dispatchEvent(new Event(kind, options));
}"""


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI needs chromium on PATH"
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, chromium_sandbox=False, args=OFFLINE)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("page")) as server, Client(server=server.address) as client:
        for name in "default", "empty", MARKUP:
            client.create_collection(name)
        client.create_collection("no previews", preview_size=0)
        uploads = [
            Upload("/photos/disc-and-bar", DISC_AND_BAR, {"price": 5, "tags": ["red", "blue"]}),
            Upload("bar-and-disc", BAR_AND_DISC, {"price": 70}),
            Upload("disc", encode(figure(("ellipse", "#d22", (4, 4, 124, 124))))),
            Upload("green", encode(figure(background="#3f9e4d"))),
            *(Upload(f"filler {seed}", random_file(seed)) for seed in range(FILLERS)),
        ]
        assert not any(result.HasField("error") for result in client.upsert_many("default", uploads))
        client.upsert(MARKUP, MARKUP, DISC_AND_BAR, {"<b>name</b>": MARKUP}, box=(0, 0.25, 0.5, 0.75))
        client.upsert("no previews", "unseen", DISC_AND_BAR)
        yield server


@contextmanager
def visiting(browser, url, **device):
    """The page, which must raise no error, break no policy and ask no other host."""
    faults = []
    with browser.new_context(**device) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        page = context.new_page()
        page.add_init_script(RECORD_SEARCHES)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((url, f"blob:{url}")) or faults.append(sent.url))
        page.goto(url)
        yield page
    assert not faults


@pytest.fixture
def page(browser, served):
    with visiting(browser, served.url) as page:
        settled(page)
        yield page


def settled(page):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def names(page):
    settled(page)
    return page.locator(".card .name").all_text_contents()


def last_search(page):
    settled(page)
    return page.evaluate("lastSearch")


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def upload(page, data=DISC_AND_BAR):
    page.locator("#file").set_input_files({"name": "query.png", "mimeType": "image/png", "buffer": data})
    settled(page)


def set_filter(page, expression):
    page.locator("#filter").fill(expression)
    page.locator("#filter").press("Enter")


def pixel(surface, x, y):
    expect(surface).to_be_visible()
    area = surface.bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def drag(surface, start, end, release=True):
    mouse = surface.page.mouse
    mouse.move(*pixel(surface, *start))
    mouse.down()
    mouse.move(*pixel(surface, *end), steps=4)
    if release:
        mouse.up()


def place_of(outline):
    """Where it is drawn on its picture: left, top, right, bottom."""
    expect(outline).to_be_visible()
    inner, outer = outline.bounding_box(), outline.locator("xpath=../img").bounding_box()
    left, top = (inner["x"] - outer["x"]) / outer["width"], (inner["y"] - outer["y"]) / outer["height"]
    return left, top, left + inner["width"] / outer["width"], top + inner["height"] / outer["height"]


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("(node) => node === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {target}")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_browsing_pages_through_the_collection_and_a_click_searches(page):
    expect(page.locator("#summary")).to_contain_text(f"{FILLERS + 4} images")
    assert len(names(page)) == PAGE_SIZE
    button(page, "Load more").click()
    assert len(set(names(page))) == FILLERS + 4
    button(page, "Search by bar-and-disc").click()
    assert names(page)[0] == "bar-and-disc"
    button(page, "Load more").click()
    assert len(set(names(page))) == FILLERS + 4
    expect(button(page, "Load more")).to_be_hidden()


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_an_image_is_dropped_or_pasted(page, kind):
    page.get_by_role("radio", name="Draw").check()
    page.evaluate(HAND_OVER_FILE, [kind, base64.b64encode(DISC_AND_BAR).decode()])
    assert names(page)[0] == "disc-and-bar"
    expect(page.locator("#picture-stage img")).to_be_visible()
    button(page, "Remove").click()
    expect(page.locator("#title")).to_have_text("Browse")


def test_a_box_narrows_the_query(page):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose an image").click()
    chooser.value.set_files({"name": "query.png", "mimeType": "image/png", "buffer": DISC_AND_BAR})
    drag(page.get_by_label("Box on the image"), (0.45, 0.7), (0.05, 0.3))
    assert names(page)[0] == "disc"
    assert place_of(page.locator("#picture .crop")) == pytest.approx((0.05, 0.3, 0.45, 0.7), abs=0.01)
    button(page, "Whole image").click()
    assert names(page)[0] == "disc-and-bar"


def test_results_follow_a_drawing_while_it_is_drawn(page):
    page.get_by_role("radio", name="Draw").check()
    canvas = page.get_by_label("Canvas")
    page.get_by_role("radio", name="Ellipse").check()
    drag(canvas, (0.56, 0.31), (0.94, 0.69), release=False)
    (ellipse,) = last_search(page)["query"]["sketch"]["shapes"]
    assert list(ellipse["ellipse"].values()) == pytest.approx([0.56, 0.31, 0.94, 0.69], abs=0.01)
    expect(page.locator("#title")).to_have_text("Results")
    page.mouse.up()

    button(page, "Blue").click()
    page.get_by_role("radio", name="Rectangle").check()
    drag(canvas, (0.12, 0.12), (0.31, 0.88))
    assert names(page)[0] == "bar-and-disc"
    button(page, "Undo").click()
    page.get_by_role("radio", name="Brush").check()
    page.locator("#brush-width").fill("0.16")
    drag(canvas, (0.22, 0.2), (0.22, 0.8))
    assert names(page)[0] == "bar-and-disc"
    _, brushed = last_search(page)["query"]["sketch"]["shapes"]
    assert brushed["stroke"]["width"] == 0.16

    button(page, "Clear").click()
    expect(page.locator("#title")).to_have_text("Browse")
    button(page, "Undo").click()
    assert names(page)[0] == "bar-and-disc"


def test_colours_are_a_query(page):
    page.get_by_role("radio", name="Colours").check()
    button(page, "Green").click()
    assert names(page)[0] == "green"
    button(page, "White").click()
    page.get_by_label("Amount of #ffffff").fill("15")
    assert [colour["share"] for colour in last_search(page)["query"]["palette"]["colors"]] == [0.4, 0.6]


def test_every_mode_shows_the_weights_and_costs_of_its_reply(page):
    upload(page)
    labels = {"color": "Colour", "shape": "Shape", "texture": "Texture", "layout": "Layout", "model": "Model"}
    modes = page.locator("#mode option").evaluate_all("(options) => options.map(({ value }) => value)")
    assert modes == [mode.name for mode in BUILT_IN.modes if "image" in mode.queries]
    for mode in reversed(modes):
        with page.expect_response("**/v1/Search") as answer:
            page.locator("#mode").select_option(mode)
        reply = answer.value.json()
        weights, result = reply["weights"], reply["results"][3]
        assert ["mode_name", mode] in last_search(page)
        sliders = {
            row.locator("input").get_attribute("aria-label"): float(row.locator("input").input_value())
            for row in page.locator("#sliders label:visible").all()
        }
        adjustable = {f"{labels[term]} weight": weight for term, weight in weights.items() if len(weights) > 1}
        assert sliders == pytest.approx(adjustable, abs=0.006), mode
        page.locator(".card .stage").nth(3).click()
        costs = {
            row.inner_text().split()[0]: float(row.locator("progress").get_attribute("value"))
            for row in page.locator(".costs label").all()
        }
        assert costs == pytest.approx({labels[term]: result["explanation"]["costs"][term] for term in weights}), mode
        expect(page.locator("#comparison tbody tr")).to_have_count(len(result["explanation"]["pairs"]))
        expect(page.locator(".place")).to_have_count(int("box" in result))


def test_weights_and_mirroring_change_the_scores(page):
    button(page, "Search by disc-and-bar").click()
    settled(page)
    scores = page.locator(".score").all_text_contents
    before = scores()
    page.get_by_label("Colour weight").fill("0.03")
    assert last_search(page)["weights"]["color"] == 0.03
    assert scores() != before
    for slider in page.locator("#sliders input:visible").all():
        slider.fill("0")
    expect(page.locator("#notice .error")).to_contain_text("must be above 0")
    button(page, "Reset weights").click()
    settled(page)
    assert scores() == before
    page.get_by_label("Also match its mirror image").check()
    assert set(names(page)[:2]) == {"disc-and-bar", "bar-and-disc"}
    button(page, "Open bar-and-disc").click()
    expect(page.locator("figcaption").last).to_contain_text("mirrored")


def test_a_result_opens_with_its_pairs_outlined_on_both_pictures(page):
    upload(page, encode(figure(("ellipse", "#d22", (72, 8, 120, 56)))))
    page.locator("#mode").select_option("part")
    set_filter(page, "price < 50")
    assert names(page) == ["disc-and-bar"]
    button(page, "Open disc-and-bar").click()
    query, result = page.locator("figure").all()
    assert place_of(query.locator(".pair").first) == pytest.approx((72 / 128, 8 / 128, 120 / 128, 56 / 128), abs=0.04)
    assert place_of(result.locator(".pair").first) == pytest.approx(DISC_BOX, abs=0.04)
    assert place_of(result.locator(".place")) == pytest.approx(DISC_BOX, abs=0.06)
    assert page.locator("dd").all_text_contents() == ["/photos/disc-and-bar", "5", "red, blue"]


def test_likes_and_dislikes_are_sent_and_shown(page):
    upload(page)
    set_filter(page, "price > 0")
    button(page, "Like bar-and-disc").click()
    button(page, "Dislike disc-and-bar").click()
    sent = [field for field in last_search(page) if field[0].endswith("liked")]
    assert sent == [["liked", '{"id":"bar-and-disc"}'], ["disliked", '{"id":"/photos/disc-and-bar"}']]
    expect(page.locator("#examples img")).to_have_count(2)
    expect(button(page, "Like bar-and-disc")).to_have_attribute("aria-pressed", "true")

    page.locator("#mode").select_option("shape")
    button(page, "Forget disliked disc-and-bar").click()
    button(page, "Dislike bar-and-disc").click()
    assert [field for field in last_search(page) if field[0].endswith("liked")] == [
        ["disliked", '{"id":"bar-and-disc"}']
    ]
    expect(button(page, "Like bar-and-disc")).to_have_attribute("aria-pressed", "false")

    button(page, "Search by bar-and-disc").click()  # They were about the earlier query.
    assert last_search(page)["disliked"] == []
    expect(page.locator("#feedback")).to_be_hidden()


def test_markup_stays_text(page):
    page.locator("#collection").select_option(MARKUP)
    assert names(page) == [MARKUP]
    page.reload()
    assert names(page) == [MARKUP]
    upload(page, encode(figure(RED_DISC)))
    page.locator("#mode").select_option("part")
    button(page, f"Like {MARKUP}").click()
    settled(page)
    button(page, f"Open {MARKUP}").click()
    expect(page.locator("#compared")).to_have_text(MARKUP)
    assert page.locator("dl > *").all_text_contents() == ["id", MARKUP, "<b>name</b>", MARKUP]
    # Only a part of this image was indexed, and its preview shows that part.
    assert place_of(page.locator(".place")) == pytest.approx((0.125, 0.125, 0.875, 0.875), abs=0.1)
    set_filter(page, "<b>bold</b>")
    expect(page.locator("#notice .error")).to_contain_text("cannot read")
    expect(page.locator("b, img[onerror]")).to_have_count(0)


def test_empty_states(page):
    notice = page.locator("#notice")
    set_filter(page, "price > 1000")
    expect(notice).to_contain_text("No images match")
    set_filter(page, "")
    page.locator("#collection").select_option("empty")
    expect(notice).to_contain_text("This collection is empty")
    upload(page)
    expect(notice).to_contain_text("This collection is empty")
    page.locator("#collection").select_option("no previews")
    assert names(page) == ["unseen"]
    expect(page.locator(".card")).to_contain_text("No preview")


def test_errors_name_their_cause_and_pass(page):
    error = page.locator("#notice .error")
    set_filter(page, "price <")
    expect(error).to_contain_text("cannot read")
    expect(page.locator("#filter")).to_have_attribute("aria-invalid", "true")
    set_filter(page, "")
    upload(page, b"not an image")
    expect(error).to_contain_text("image")
    page.context.set_offline(True)
    upload(page)
    expect(error).to_have_text("The gateway cannot be reached.")
    page.context.set_offline(False)
    button(page, "Try again").click()
    assert names(page)[0] == "disc-and-bar"


def test_a_slow_search_shows_as_loading_and_yields_to_a_newer_one(page):
    held = []
    page.route("**/v1/Search", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/Search"):
        button(page, "Search by disc").click()
    expect(page.locator("#results")).to_have_attribute("aria-busy", "true")
    expect(page.locator("#summary")).to_have_text("Loading…")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/Search")):
        upload(page)
    assert len(held) == 1
    assert names(page)[0] == "disc-and-bar"


def test_the_keyboard_is_enough(page):
    tab_to(page, page.get_by_role("radio", name="Image"))
    press(page, "ArrowRight")
    tab_to(page, page.get_by_label("Canvas"))
    press(page, "Space", "ArrowRight", "ArrowDown", "Escape")
    press(page, "Space", *["ArrowRight", "ArrowDown"] * 4, "Shift+ArrowDown", "Space")
    (shape,) = last_search(page)["query"]["sketch"]["shapes"]
    assert shape["rectangle"] == {"left": 0.55, "top": 0.55, "right": 0.75, "bottom": 0.76}

    best = names(page)[0]
    tab_to(page, button(page, f"Open {best}"))
    press(page, "Enter")
    expect(button(page, "Close")).to_be_focused()
    press(page, "Escape")
    expect(page.locator("#comparison")).to_be_hidden()
    expect(button(page, f"Open {best}")).to_be_focused()
    press(page, "Tab", "Enter")
    assert len(last_search(page)["liked"]) == 1
    expect(button(page, f"Like {best}")).to_be_focused()


def test_on_a_phone(browser, served):
    with visiting(browser, served.url, **PHONE) as page:
        page.get_by_role("radio", name="Draw").tap()
        canvas, screen = page.get_by_label("Canvas"), page.context.new_cdp_session(page)
        for kind, places in ("Start", [(0.1, 0.9)]), ("Move", [(0.5, 0.5)]), ("Move", [(0.9, 0.1)]), ("End", []):
            points = [dict(zip("xy", pixel(canvas, *place), strict=True)) for place in places]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        expect(button(page, "Undo")).to_be_enabled()
        (shape,) = last_search(page)["query"]["sketch"]["shapes"]
        assert list(shape["rectangle"].values()) == pytest.approx([0.1, 0.1, 0.9, 0.9], abs=0.01)
        expect(page.locator(".card .stage").first).to_be_in_viewport(ratio=0.8)  # Live results show as one draws.
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

        page.get_by_text("Mode, weights and likes").tap()
        expect(page.get_by_label("Colour weight")).to_be_visible()
        page.locator(".card .stage").first.tap()
        for picture in page.locator("figure").all():
            expect(picture).to_be_in_viewport(ratio=1)
        button(page, "Close").tap()
        expect(page.locator("#comparison")).to_be_hidden()


def test_a_gateway_with_keys_asks_for_one(browser, tmp_path):
    with (
        Served(tmp_path, INTARSIA_API_KEY="writing", INTARSIA_READ_KEY="reading") as server,
        Client(server=server.address, api_key="writing") as client,
        visiting(browser, server.url) as page,
    ):
        key, refusal = page.get_by_label("API key"), page.get_by_text("That key was refused.")
        expect(key).to_be_focused()
        expect(refusal).to_be_hidden()
        key.press("Escape")
        button(page, "Try again").click()
        key.fill("wrong")
        key.press("Enter")
        expect(refusal).to_be_visible()
        key.fill("reading")
        key.press("Enter")
        expect(page.locator("#notice")).to_contain_text("No collections yet")

        client.create_collection("private")
        client.upsert("private", "secret", DISC_AND_BAR)
        button(page, "Look again").click()
        assert names(page) == ["secret"]
        page.reload()
        expect(page.locator(".card img")).to_have_js_property("naturalWidth", 128)
        assert "reading" not in page.url + server.log.read_text()


def test_words_search_alone_and_with_a_picture_where_the_model_reads_them(browser, served, page):
    expect(page.get_by_label("Words", exact=True)).to_be_hidden()
    with Client(server=served.address) as client:
        client.create_collection("worded", model=DEFAULT_MODEL)
        client.upsert_many(
            "worded", [Upload("disc", encode(figure(RED_DISC))), Upload("green", encode(figure(background="green")))]
        )
        with visiting(browser, served.url) as page:
            page.get_by_label("Collection").select_option("worded")
            page.get_by_label("Words", exact=True).fill("plain green")
            page.keyboard.press("Enter")
            assert names(page) == ["green", "disc"]
            button(page, "Open green").click()
            expect(page.locator("#comparison q")).to_have_text("plain green")
            button(page.locator("#cards"), "Search by disc").click()
            assert last_search(page)["query"].items() >= {"id": "disc", "text": "plain green"}.items()
        client.delete_collection("worded")
