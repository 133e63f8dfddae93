"""Trace info against TensorFlow's own view of its graphs, and against Python's tokenizer."""

import io
import re
import sys
import sysconfig
import tokenize
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry

from support import graphs
from support.programs import BUILD_DEADLINE_S, SOURCE, recordctl, run

v1 = tf.compat.v1

# The fields of each message, numbered from 1; a star marks those that repeat.
SCHEMA = {
    "TraceInfo": "ops:OpInfo* files:FileInfo*",
    "OpInfo": "name:string op_type:string device:string traceback:LineTrace* inputs:TensorInfo* "
    "outputs:TensorInfo*",
    "LineTrace": "file_path:string line_number:uint32",
    "TensorInfo": "shape:int32* dtype:string num_bytes_per_elem:uint32 consumers:string*",
    "FileInfo": "file_path:string source_code:string multiline_statements:LinesEntry*",
    "LinesEntry": "key:uint32 value:uint32",
}


def trace_info_class():
    file = descriptor_pb2.FileDescriptorProto(name="trace.proto", syntax="proto3")
    for name, fields in SCHEMA.items():
        is_entry = name.endswith("Entry")
        message = (file.message_type[-1].nested_type if is_entry else file.message_type).add()
        message.name = name
        message.options.map_entry = is_entry
        for number, (key, kind, star) in enumerate(re.findall(r"(\w+):(\w+)(\*?)", fields), 1):
            types = {"type_name": kind} if kind in SCHEMA else {}
            types["type"] = "TYPE_MESSAGE" if kind in SCHEMA else f"TYPE_{kind.upper()}"
            label = "LABEL_REPEATED" if star else "LABEL_OPTIONAL"
            message.field.add(name=key, number=number, label=label, **types)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("TraceInfo"))


TraceInfo = trace_info_class()


def trace(path):
    result = recordctl("trace", path)
    assert result.stderr == ""
    return json_format.Parse(result.stdout, TraceInfo())


def write_records(path, payloads):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


@pytest.fixture(scope="module")
def training_graph():
    with tf.Graph().as_default() as graph:
        with tf.device("/cpu:0"):
            images = v1.placeholder(tf.float32, [None, 8, 8, 3])
        kernel = v1.get_variable("kernel", [3, 3, 3, 4], use_resource=False)
        scale = v1.get_variable("scale", [4], use_resource=True)
        maps = tf.nn.conv2d(images, kernel, 1, "SAME")
        maps, _, _ = v1.nn.fused_batch_norm(maps, scale, scale)
        left, right = tf.split(tf.reduce_mean(maps, [1, 2]), 2, axis=1)
        chosen = tf.cond(tf.size(left) > 2, lambda: left * left, lambda: right)
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(chosen))
        v1.train.Saver()
        text = v1.placeholder(tf.string)
        tf.io.parse_example(text, {"a": tf.io.VarLenFeature(tf.int64)})
        for dtype in tf.half, tf.bfloat16, tf.complex128, tf.uint64, tf.qint8, tf.bool:
            v1.placeholder(dtype, [])
    return graph


def assert_is_graph(info, graph):
    """Returns the types of the ops that have an output without a dtype."""
    untyped = set()
    for ours, op in zip(info.ops, graph.get_operations(), strict=True):
        assert (ours.name, ours.op_type, ours.device) == (op.name, op.type, op.device)
        assert (len(ours.inputs), len(ours.outputs)) == (len(op.inputs), len(op.outputs))
        for got, real in zip([*ours.inputs, *ours.outputs], [*op.inputs, *op.outputs], strict=True):
            dims = real.shape.as_list() if real.shape.rank else []
            assert got.shape == [-1 if size is None else size for size in dims]
            assert sorted(got.consumers) == sorted(user.name for user in real.consumers())
            if got.dtype:
                assert (got.dtype, got.num_bytes_per_elem) == (real.dtype.name, real.dtype.size)
            else:
                untyped.add(real.op.type)
    return untyped


def test_log_with_a_meta_graph_gives_every_tensor(training_graph, tmp_path):
    with training_graph.as_default():
        v1.summary.FileWriter(str(tmp_path), training_graph).close()
    assert len(training_graph.get_operations()) > 150
    assert assert_is_graph(trace(tmp_path), training_graph) == set()


def test_log_with_only_a_graph_gives_the_dtypes_of_common_ops(training_graph, tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))
    with writer.as_default():
        tf.summary.graph(training_graph.as_graph_def(add_shapes=True))
    writer.close()
    assert assert_is_graph(trace(tmp_path), training_graph) == {"ParseExampleV2"}


def test_common_ops_have_the_outputs_that_tensorflow_defines(tmp_path):
    table = (SOURCE / "lib/graph/common_ops.c").read_text().partition("common_ops[]")[2]
    names = " ".join(re.findall(r'"([^"]*)"', re.sub(r'\("[^)]*\)', "", table))).split()
    assert len(names) == len(set(names)) > 250
    ops = op_def_pb2.OpList(op=map(op_def_registry.get, names)).op
    nodes = []
    for op in ops:
        attrs = {
            attr.name: {
                "type": graphs.type_value(1 + number),
                "int": graphs.int_value(2 + number),
                "list(type)": graphs.field(1, graphs.field(6, 1 + number, 2 + number)),
            }.get(attr.type, b"")
            for number, attr in enumerate(op.attr)
            if attr.name not in {"name", "op", "inputs", "device", "shapes"}
        }
        nodes.append(graphs.node(op.name, op.name, **attrs))
    defined = graphs.meta_graph_event(nodes, [op.SerializeToString() for op in ops])
    info = trace(write_records(tmp_path / "bare", [graphs.graph_event(nodes)]))
    assert info == trace(write_records(tmp_path / "defined", [defined]))
    assert all(op.outputs and all(tensor.dtype for tensor in op.outputs) for op in info.ops)


SCRIPT = """import sys
import tensorflow as tf

tf.debugging.experimental.enable_dump_debug_info(sys.argv[1])

@tf.function
def model(x):
    answer = tf.constant(
        42.0, name="answer"  # é (
    )
    return tf.add(x, answer, name="sum")

model(tf.zeros([2]))
tf.debugging.experimental.disable_dump_debug_info()
"""


def test_script_that_makes_a_constant_gives_a_const_and_its_source(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    run(sys.executable, script, tmp_path / "dump", timeout=BUILD_DEADLINE_S)
    script.unlink()
    info = trace(tmp_path / "dump")

    (constant,) = (op for op in info.ops if op.op_type == "Const")
    assert constant.name == "answer"
    assert constant.outputs[0].consumers == ["sum"]
    own = [frame.line_number for frame in constant.traceback if frame.file_path == str(script)]
    assert own[0] == 13
    assert own[-1] == 8
    files = {file.file_path: file for file in info.files}
    assert files[str(script)].source_code == SCRIPT
    assert files[str(script)].multiline_statements == {9: 7}
    assert {frame.file_path for op in info.ops for frame in op.traceback} <= set(files)
    assert not any("/tensorflow/python" in path for path in files)


def multiline_statements(source):
    balances = [0] * (source.count(b"\n") + 2)
    for token in tokenize.tokenize(io.BytesIO(source).readline):
        if token.type == tokenize.OP:
            balances[token.start[0] - 1] += (token.string in "([{") - (token.string in ")]}")
    found = {}
    for end, total in enumerate(balances):
        start = end
        while total < 0:
            start -= 1
            total += balances[start]
        if start < end and total == 0:
            found[end] = start
    return found


def test_multiline_statements_are_those_of_pythons_tokenizer(tmp_path):
    library = Path(sysconfig.get_path("stdlib"))
    paths = [*library.glob("*.py"), *library.glob("email/*.py"), *SOURCE.glob("tests/*/*.py")]
    dump = graphs.Dump()
    for number, path in enumerate(paths):
        dump.source(f"/{number}.py", path.read_bytes())
    for suffix, payloads in dump.records.items():
        write_records(tmp_path / f"{graphs.DUMP_STEM}.{suffix}", payloads)
    files = trace(tmp_path).files
    for path, file in zip(paths, files, strict=True):
        assert file.multiline_statements == multiline_statements(path.read_bytes()), path
    assert sum(len(file.multiline_statements) for file in files) > 3000
