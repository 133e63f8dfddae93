"""Builds small event files, meta graphs and debugger dumps, without TensorFlow or protobuf.

Functions named for a message return its serialized bytes."""

import struct

from support.frames import frames

FLOAT, INT32, STRING, INT64, BOOL = 1, 3, 7, 9, 10
EVENT_FILE = "events.out.tfevents.1700000000.host"
DUMP_STEM = "tfdbg_events.1700000000.host"
DUMP_SUFFIXES = (
    "metadata",
    "source_files",
    "stack_frames",
    "graphs",
    "execution",
    "graph_execution_traces",
)
WALL_TIME = b"\x09" + struct.pack("<d", 1700000000.0)


def varint(value):
    value %= 1 << 64
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def field(number, *values):
    """One field for each value, which is an integer, a string or bytes."""
    encoded = []
    for value in values:
        if isinstance(value, int):
            encoded += [varint(number << 3), varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(encoded)


def shape(dims):
    """None stands for an unknown rank."""
    return field(3, 1) if dims is None else field(2, *(field(1, size) for size in dims))


def type_value(dtype):
    return field(6, dtype)


def int_value(number):
    return field(3, number)


def node(name, op, inputs=(), device="", shapes=None, **attrs):
    """`attrs` are AttrValues, and `shapes` has the dimensions of each output."""
    if shapes is not None:
        attrs["_output_shapes"] = field(1, field(7, *map(shape, shapes)))
    entries = (field(1, key) + field(2, value) for key, value in attrs.items())
    return field(1, name) + field(2, op) + field(3, *inputs) + field(4, device) + field(5, *entries)


def graph(nodes):
    return field(1, *nodes)


def arg(name, dtype=0, type_attr="", number_attr="", type_list_attr="", is_ref=False):
    attrs = field(4, type_attr) + field(5, number_attr) + field(6, type_list_attr)
    return field(1, name) + field(3, dtype) + attrs + field(16, is_ref)


def attr(name, kind, default=None):
    return field(1, name) + field(2, kind) + (b"" if default is None else field(3, default))


def op_def(name, inputs=(), outputs=(), attrs=(), summary=""):
    lists = field(2, *inputs) + field(3, *outputs) + field(4, *attrs)
    return field(1, name) + lists + field(5, summary)


def meta_graph(nodes, op_defs=()):
    return field(1, field(2, field(1, *op_defs))) + field(2, graph(nodes))


def graph_event(nodes):
    return WALL_TIME + field(4, graph(nodes))


def meta_graph_event(nodes, op_defs=()):
    return WALL_TIME + field(9, meta_graph(nodes, op_defs))


def event_file(*events):
    """The content of a log: its version, then `events`."""
    return frames([WALL_TIME + field(3, "brain.Event:2"), *events])


# sum = x + one
SAMPLE_NODES = [
    node("x", "Placeholder", shapes=[[-1, 3]], dtype=type_value(FLOAT)),
    node("one", "Const", shapes=[[]], dtype=type_value(FLOAT)),
    node("sum", "Add", ["x", "one"], "/device:CPU:0", [[-1, 3]], T=type_value(FLOAT)),
]
SAMPLE_OP_DEFS = [
    op_def(
        "Add",
        [arg("x", type_attr="T"), arg("y", type_attr="T")],
        [arg("z", type_attr="T")],
        [attr("T", "type")],
        "Returns x + y element-wise.",
    ),
    op_def("Const", [], [arg("output", type_attr="dtype")], [attr("dtype", "type")]),
    op_def("Placeholder", [], [arg("output", type_attr="dtype")], [attr("dtype", "type")]),
]
SAMPLE_PATH = "/home/user/model.py"
SAMPLE_SOURCE = """import tensorflow as tf

@tf.function
def model(x):
    one = tf.constant(
        1.0, name="one"
    )
    return tf.add(x, one, name="sum")

model(tf.zeros([2, 3]))
"""


def sample_event_file():
    """A graph and a meta graph, as TensorFlow 1 writes them."""
    return event_file(graph_event(SAMPLE_NODES), meta_graph_event(SAMPLE_NODES, SAMPLE_OP_DEFS))


class Dump:
    """What enable_dump_debug_info writes. `records` has the payloads for each suffix."""

    def __init__(self):
        self.records = {suffix: [] for suffix in DUMP_SUFFIXES}
        self._add("metadata", 3, field(1, "2.19.0") + field(2, "debug.Event:1"))
        self._file_indexes = {}
        self._frame_ids = {}

    def _add(self, suffix, number, message):
        self.records[suffix].append(WALL_TIME + field(number, message))

    def source(self, path, text=None):
        """`text` is a string or bytes; None stands for a file that could not be read."""
        data = text.encode() if isinstance(text, str) else text
        self._file_indexes[path] = len(self.records["source_files"])
        lines = [] if data is None else data.split(b"\n")
        self._add("source_files", 4, field(1, path) + field(2, "host") + field(3, *lines))

    def _frame_id(self, path, line):
        if (path, line) not in self._frame_ids:
            self._frame_ids[path, line] = frame_id = f"frame-{len(self._frame_ids)}"
            place = field(1, self._file_indexes[path]) + field(2, line)
            self._add("stack_frames", 6, field(1, frame_id) + field(2, place))
        return self._frame_ids[path, line]

    def op(self, name, op_type, inputs=(), outputs=1, traceback=(), graph_id="graph-0"):
        """`traceback` has (path, line) pairs, outermost first, in files that source() has got."""
        location = field(2, *(self._frame_id(*place) for place in traceback))
        names = field(1, op_type) + field(2, name) + field(4, graph_id) + field(6, *inputs)
        self._add("graphs", 7, names + field(7, outputs) + field(8, location))

    def write(self, folder):
        """Writes the six files, and returns the path of the one with the graphs."""
        for suffix, payloads in self.records.items():
            (folder / f"{DUMP_STEM}.{suffix}").write_bytes(frames(payloads))
        return folder / f"{DUMP_STEM}.graphs"


def sample_dump():
    """The ops of SAMPLE_NODES, made by SAMPLE_SOURCE."""
    dump = Dump()
    inside = "/venv/site-packages/tensorflow/python/framework/ops.py"
    dump.source(SAMPLE_PATH, SAMPLE_SOURCE)
    dump.source(inside, "pass\n")
    call = [(SAMPLE_PATH, 10), (inside, 1)]
    dump.op("x", "Placeholder", traceback=call)
    dump.op("one", "Const", traceback=[*call, (SAMPLE_PATH, 5)])
    dump.op("sum", "Add", ["x:0", "one:0"], traceback=[*call, (SAMPLE_PATH, 8)])
    return dump
