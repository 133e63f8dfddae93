"""Stepping through records, and how their values are shown."""

import math

from selenium.webdriver import Keys

from support.frames import A, B, C, flipped, frames, offsets
from support.graphs import field
from support.summaries import example, png, sequence_example

TITLE = ".record h2"
MARKUP = "<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'><script>alert(1)</script></svg>"


def test_records_are_reached_by_keyboard_number_and_offset(page, root):
    payloads = [example({"n": [number]}) for number in range(1500)]
    (root / "f").write_bytes(frames(payloads))
    page.open("files")
    page.expect("td.name", ["f"])
    page.find("[type=search]").click()
    page.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    page.expect(TITLE, ["Record 0"])
    page.press(Keys.RIGHT)
    page.expect(".numbers span", ["1"])
    page.click("Last record")
    page.expect(".numbers span", ["1499"])
    page.type("#index", "1,200" + Keys.ENTER)
    page.expect(".numbers span", ["1200"])
    page.type("#offset", f"{offsets(payloads)[700]}{Keys.ENTER}")
    page.expect(TITLE, ["Record 700"])
    page.click("Previous record")
    page.expect(".numbers span", ["699"])
    assert page.fragment == "#records?file=f&index=699"
    page.driver.back()
    page.expect(".numbers span", ["700"])
    page.type("#index", "-2" + Keys.ENTER)
    page.expect(TITLE, ["Record 1,498"])
    page.type("#offset", "1" + Keys.ENTER)
    page.expect(".notice", "bad_offset")
    assert not page.texts(TITLE)


def test_features_show_as_pictures_exact_numbers_and_text(page, root):
    features = {
        "a picture": [png(300, 20)],
        "broken": [png(8, 8)[:20]],
        "id": [2**63 - 1],
        "odd": [math.nan, 0.5],
        "raw": [b"\xff\x00"],
        "__proto__": [MARKUP],
        MARKUP: ["\x1b[2J\u202e"],
    }
    (root / "f").write_bytes(frames([example(features)]))
    page.open("records", file="f")
    page.expect("figcaption", "300 \N{MULTIPLICATION SIGN} 20 PNG")
    page.expect("main img", [300], "e.naturalWidth")
    assert page.texts(".feature h3") == sorted(features)
    assert page.texts(".numbers span") == [str(2**63 - 1), "NaN", "0.5"]
    assert page.texts(".string") == ["\\x1b[2J\\u202e", MARKUP]
    assert "ff 00" in page.texts("pre")[0]
    assert not page.texts("main svg, main script")


def test_every_type_and_form_is_shown(page, root):
    nested = field(1, "deepest")
    for _ in range(8):
        nested = field(7, nested)
    sequence = sequence_example({"id": [7]}, "words", [["one"], ["two"]])
    (root / "f").write_bytes(frames([sequence, field(300, 5) + nested, b"\xff\xfe", b""]))
    page.open("records", file="f")
    page.expect(".string", ["one", "two"])
    page.open("records", file="f", index=1)
    page.expect(".pair", ["300 varint5"])
    page.find("summary").click()
    page.expect(".pair", "deepest")
    page.open("records", file="f", index=2)
    page.expect(".record pre", "ff fe")
    page.open("records", file="f", index=2, type="example")
    page.expect(".notice", "bad_request")
    page.open("records", file="f", index=3)
    page.expect(".facts", "0 B")
    for form, part in ("text", "words"), ("json", '"featureLists"'), ("raw", "00000000  0a"):
        page.open("records", file="f", show=form)
        page.expect(".record pre", part)


def test_long_values_are_abridged_until_asked_for(page, root):
    (root / "f").write_bytes(frames([example({"many": list(range(20000)), "text": ["y" * 50000]})]))
    page.open("records", file="f")
    page.expect(".feature p", "min 0 · max 19999")
    assert page.run("return document.querySelector('main').textContent.length") < 2000
    page.click("19,960 more")
    page.expect(".numbers span", [str(number) for number in range(120)])


def test_damage_is_named_and_can_be_stepped_over(page, root):
    (root / "f").write_bytes(A + flipped(B, 13) + C + A[:15])
    page.open("records", file="f", offset=20)
    page.expect(".notice", "Data loss")
    page.expect(".summary .badge", ["data_loss"])
    page.click("Next record")
    page.expect(".record", "cccc")
    page.click("Next record")
    page.expect(".notice .badge", "incomplete")
    page.open("records", file="missing")
    page.expect(".notice .badge", ["not_found"])
