"""The scalars, images and graphs of event files and debugger dumps."""

import math
import struct

from selenium.webdriver import Keys

from support.frames import flipped, frame, frames
from support.graphs import (
    EVENT_FILE,
    INT64,
    SAMPLE_PATH,
    event_file,
    graph_event,
    node,
    sample_dump,
    sample_event_file,
)
from support.summaries import (
    example,
    image_tensor,
    image_value,
    png,
    scalar_tensor,
    simple_value,
    summary_event,
)

DOUBLE, BFLOAT16, HALF = 2, 14, 19
MARKUP = "<img src=x onerror=alert(1)>"
READINGS = ".reading"


def loss(step, value):
    return summary_event(step, simple_value("loss", value))


def test_scalars_of_both_forms_and_any_dtype_are_plotted(page, root):
    first = [
        scalar_tensor("a float", struct.pack("<f", 1)),
        scalar_tensor("g", bytes(4), plugin="x"),
    ]
    second = [
        scalar_tensor("a float", struct.pack("<f", 2.5), plugin=None),
        scalar_tensor("b double", struct.pack("<d", -1.7e308), DOUBLE),
        scalar_tensor("c half", struct.pack("<e", -0.375), HALF),
        scalar_tensor("d bfloat", struct.pack("<f", 3)[2:], BFLOAT16),
        scalar_tensor("e int", struct.pack("<q", -12), INT64),
        simple_value(f"f {MARKUP}", 0),
    ]
    first.append(scalar_tensor("b double", struct.pack("<d", 1.7e308), DOUBLE))
    (root / EVENT_FILE).write_bytes(event_file(summary_event(0, *first), summary_event(9, *second)))
    page.open("records", file=EVENT_FILE)
    page.click("Scalars")
    values = ["2.5", "-1.7e308", "-0.375", "3", "-12", "0"]
    page.expect(READINGS, [f"{value} at step 9" for value in values])
    assert page.texts(".chart h2")[-1] == f"f {MARKUP}"
    assert not any("NaN" in path for path in page.each(".plot", "e.innerHTML"))
    page.type("[type=search]", "HALF")
    page.expect(".chart h2", ["c half"])


def test_a_long_log_keeps_its_spike_and_its_nan(page, root):
    odd = {12345: 100, 20001: math.nan, 30001: math.inf}
    events = (loss(step, odd.get(step, 1)) for step in range(40000))
    (root / EVENT_FILE).write_bytes(event_file(*events))
    page.open("scalars", file=EVENT_FILE)
    page.expect(".chart > p", ["40,000 points · 1 NaN · 1 infinite"])
    [line], [marks] = (page.each(path, "e.getAttribute('d')") for path in (".line", ".marks"))
    assert marks.count("M") == 2
    assert line.count("L") < 2000
    assert len({point.split(",")[1] for point in line[1:].split("L")}) == 2
    page.find(".plot").send_keys(Keys.END, Keys.ENTER)
    page.expect(".record h2", ["Record 40,000"])


def test_a_log_is_followed_past_damage_and_through_a_rewrite(page, root):
    log = root / EVENT_FILE
    last = frame(loss(4, 0.25))
    log.write_bytes(
        event_file(loss(1, 1)) + flipped(frame(loss(2, 9)), 14) + frame(loss(3, 0.5)) + last[:20]
    )
    page.open("scalars", file=EVENT_FILE)
    page.expect(READINGS, ["0.5 at step 3"])
    page.expect(".notice", "1 record could not be read")
    with log.open("ab") as file:
        file.write(last[20:] + frame(b"\xff"))
    page.expect(READINGS, ["0.25 at step 4"])
    page.expect(".status", "4 events, 1 other record")
    (root / ".new").write_bytes(event_file(loss(7, 8)))
    (root / ".new").replace(log)
    page.expect(".chart > p", ["1 point"])
    page.expect(READINGS, ["8 at step 7"])
    page.expect(".notice", [])


def test_a_file_of_examples_is_not_read_to_its_end_for_scalars(page, root, daemon):
    (root / "f").write_bytes(frames([example({"n": [1]})] * 5000))
    page.open("scalars", file="f")
    page.expect(".notice", "does not start with events")
    assert daemon.report("/trace")["files"][0]["records_read"] < 100


def test_images_of_both_forms_are_shown_for_each_step(page, root):
    events = [
        summary_event(1, image_value("old", png(101, 2)), image_tensor("new", png(102, 2))),
        summary_event(2, image_tensor("new", png(103, 2), png(104, 2), MARKUP)),
    ]
    (root / EVENT_FILE).write_bytes(event_file(*events))
    page.open("images", file=EVENT_FILE)
    page.expect("main img", [103, 104, 101], "e.naturalWidth")
    page.find(".chart input").send_keys(Keys.LEFT)
    page.expect("main img", [102, 101], "e.naturalWidth")
    page.click("step 1")
    page.expect(".record img", [101, 102], "e.naturalWidth")


def test_ops_show_their_whole_statement_and_lead_to_their_consumers(page, root):
    graphs = sample_dump().write(root)
    page.open("records", file=graphs.name)
    page.click("Graph")
    page.click("oneConst · model.py:5")
    page.expect(".source p", [f"{SAMPLE_PATH}:5", f"{SAMPLE_PATH}:10"])
    statement = ["5    one = tf.constant(", '6        1.0, name="one"', "7    )"]
    assert page.texts(".source:first-child mark") == statement
    page.press(Keys.UP)
    page.expect(".detail h2", ["x"])
    page.click("sum")
    page.expect("mark", "tf.add")
    assert page.texts(".detail .links a") == ["x", "one"]
    graphs.write_bytes(graphs.read_bytes()[:-3])
    page.driver.refresh()
    page.expect(".notice", "This is what came before")
    page.expect(".status", ["2 ops"])


def test_thousands_of_ops_are_paged_and_filtered(page, root):
    nodes = [node(f"layer{number}/{MARKUP}", "Relu") for number in range(5000)]
    (root / EVENT_FILE).write_bytes(event_file(graph_event(nodes)))
    page.open("graph", file=EVENT_FILE, op=4321)
    page.expect(".pager span", ["4,301\N{EN DASH}4,400 of 5,000"])
    assert page.texts(".detail h2") == [f"layer4321/{MARKUP}"]
    page.click("Next page")
    page.expect(".pager span", ["4,401\N{EN DASH}4,500 of 5,000"])
    page.type("[type=search]", "layer77/")
    page.expect(".choices a", [f"layer77/{MARKUP}Relu"])
    assert not page.texts("main img")


def test_op_definitions_come_from_a_file_or_from_the_daemon(page, root, daemon):
    (root / EVENT_FILE).write_bytes(sample_event_file())
    page.open("graph", file=EVENT_FILE)
    page.expect(".detail code", "float32 [?, 3]")
    page.click("Op definitions")
    page.expect(".detail", "Returns x + y element-wise.")
    page.click("API")
    page.expect(".choices a", daemon.report("/ops")["op_names"])
