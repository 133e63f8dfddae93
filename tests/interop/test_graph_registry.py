"""The op registry against TensorFlow's own ApiDefMap, and our schemas against its descriptors."""

import ctypes
import json
import random

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, text_format
from tensorflow.core.framework import api_def_pb2, op_def_pb2
from tensorflow.python.framework import c_api_util

from support.programs import BUILD, SOURCE, run

WRITE = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p
)
BAD_REQUEST = 6


class Sink(ctypes.Structure):
    _fields_ = (("write", WRITE), ("context", ctypes.c_void_p))


class Registry:
    def __init__(self, op_list):
        """From a serialized OpList, or from its text."""
        self._library = library = ctypes.CDLL(BUILD / "lib/.libs/librecord.so")
        library.rec_ops_count.restype = ctypes.c_size_t
        library.rec_ops_name.restype = ctypes.c_char_p
        self._ops = ctypes.c_void_p()
        result = ctypes.byref(self._ops)
        if isinstance(op_list, str):
            assert library.rec_ops_from_text(*self._sized(op_list.encode()), result, None) == 0
        else:
            assert library.rec_ops_new(*self._sized(op_list), None, result, None) == 0

    def __del__(self):
        self._library.rec_ops_free(self._ops)

    @staticmethod
    def _sized(data):
        return data, ctypes.c_size_t(len(data))

    def _get(self, function, name):
        pieces = []
        write = WRITE(lambda _, at, size, err: pieces.append(ctypes.string_at(at, size)) or 0)
        assert function(self._ops, name.encode(), Sink(write), None) == 0
        return json.loads(b"".join(pieces))

    def names(self):
        numbers = map(ctypes.c_size_t, range(self._library.rec_ops_count(self._ops)))
        return [self._library.rec_ops_name(self._ops, number).decode() for number in numbers]

    def put(self, text):
        return self._library.rec_ops_put(self._ops, *self._sized(text.encode()), None)

    def op_def(self, name):
        return self._get(self._library.rec_ops_op_def, name)

    def api_def(self, name):
        return self._get(self._library.rec_ops_api_def, name)


@pytest.fixture(scope="module")
def op_list():
    theirs = c_api_util.ApiDefMap()
    return op_def_pb2.OpList(op=map(theirs.get_op_def, theirs.op_names()))


@pytest.fixture
def ours(op_list):
    return Registry(op_list.SerializeToString())


@pytest.fixture
def theirs():
    return c_api_util.ApiDefMap()


def assert_same_api_defs(ours, theirs):
    for name in theirs.op_names():
        assert ours.api_def(name) == json_format.MessageToDict(theirs.get_api_def(name))


def test_every_op_is_as_in_tensorflow(op_list, ours, theirs):
    from_text = Registry(text_format.MessageToString(op_list))
    assert "Add" in ours.names()
    assert ours.names() == from_text.names() == sorted(theirs.op_names())
    for op in op_list.op:
        assert ours.op_def(op.name) == from_text.op_def(op.name) == json_format.MessageToDict(op)
    assert_same_api_defs(ours, theirs)


def test_put_summary_comes_back(ours, theirs):
    text = """op {
  graph_op_name: "Add"
  summary: "Returns x + y element-wise."
  description: <<END
*NOTE*: `Add` has "quotes", a \\n that stays,

  and an indented END.
END
}
"""
    theirs.put_api_def(text)
    assert ours.put(text) == 0
    assert ours.api_def("Add")["summary"] == "Returns x + y element-wise."
    assert ours.api_def("Add") == json_format.MessageToDict(theirs.get_api_def("Add"))


def random_change(rng, op, defaults, serial):
    parts = {"in_arg": op.input_arg, "out_arg": op.output_arg, "attr": op.attr}
    words = [f"`{part.name}`" for part in [op, *op.input_arg, *op.output_arg, *op.attr]]
    words += [
        "`other`",
        "`",
        "é😀",
        "'",
        '"',
        "\\",
        "\n",
        "#",
        "}",
        *(part.name for part in op.attr),
    ]

    def maybe(text):
        return rng.choice(["", text])

    def prose():
        return maybe(" ".join(rng.choices(words, k=6)))

    change = api_def_pb2.ApiDef(graph_op_name=op.name, visibility=rng.randrange(4))
    for name in "summary", "description", "description_prefix", "description_suffix":
        setattr(change, name, prose())
    change.deprecation_message = prose()
    for number in range(rng.randrange(3)):
        change.endpoint.add(name=f"new.{serial}.{number}", deprecated=rng.random() < 0.5)
    for kind, defined in parts.items():
        for part in rng.sample(list(defined), rng.randint(0, len(defined))):
            new_name = maybe(f"{part.name}_{kind}{serial}")
            given = getattr(change, kind).add(name=part.name, rename_to=new_name)
            given.description = prose()
            if kind == "attr" and rng.random() < 0.5:
                given.default_value.CopyFrom(rng.choice(defaults))
    if rng.random() < 0.5:
        change.arg_order.extend(rng.sample([a.name for a in op.input_arg], len(op.input_arg)))
    return change


def test_random_puts_merge_as_in_tensorflow(op_list, ours, theirs):
    rng = random.Random(1)
    ops = sorted(op_list.op, key=lambda op: op.name)
    defaults = [a.default_value for op in ops for a in op.attr if a.HasField("default_value")]
    styles = [
        {"as_utf8": False},
        {"as_utf8": True, "pointy_brackets": True},
        {"use_short_repeated_primitives": True, "force_colon": True},
    ]
    for serial, style in enumerate(styles):
        changes = [random_change(rng, op, defaults, serial) for op in rng.choices(ops, k=1500)]
        changes.append(api_def_pb2.ApiDef(graph_op_name="NoSuchOp", summary="Skipped"))
        text = text_format.MessageToString(api_def_pb2.ApiDefs(op=changes), **style)
        assert ours.put(text) == 0
        # Its wrapper takes the number of characters for the number of bytes.
        theirs.put_api_def(text.encode())
    assert_same_api_defs(ours, theirs)


@pytest.mark.parametrize(
    "fault", ['in_arg { name: "z" }', 'attr { name: "x" }', 'arg_order: "x"', "visibility: NONE"]
)
def test_both_refuse(ours, theirs, fault):
    text = f'op {{ graph_op_name: "Add" {fault} }}\n'
    with pytest.raises(Exception, match=r"not defined|Invalid number|NONE"):
        theirs.put_api_def(text)
    assert ours.put(text) == BAD_REQUEST


def test_schemas_are_tensorflows(tmp_path):
    names = [f"lib/graph/{name}.proto" for name in ("attr_value", "op_def", "api_def", "graph")]
    run("protoc-c", f"--descriptor_set_out={tmp_path / 'set'}", *names, cwd=SOURCE)
    files = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    pool = descriptor_pool.Default()
    checked = set()

    def check(scope, messages, enums, is_whole):
        for enum in enums:
            real = pool.FindEnumTypeByName(f"{scope}.{enum.name}")
            assert {v.name: v.number for v in enum.value} == {v.name: v.number for v in real.values}
        for message in messages:
            real = pool.FindMessageTypeByName(f"{scope}.{message.name}")
            copy = descriptor_pb2.DescriptorProto()
            real.CopyToProto(copy)
            fields = {field.name: field for field in copy.field}
            assert not is_whole or len(message.field) == len(fields)
            for field in message.field:
                other = fields[field.name]
                assert (field.number, field.label) == (other.number, other.label)
                assert field.HasField("oneof_index") == other.HasField("oneof_index")
                is_deferred = field.type == field.TYPE_BYTES and other.type == field.TYPE_MESSAGE
                if is_whole or not is_deferred:
                    assert (field.type, field.type_name) == (other.type, other.type_name)
            checked.add(message.name)
            check(real.full_name, message.nested_type, message.enum_type, is_whole)

    for file in files:
        check(file.package, file.message_type, file.enum_type, file.name != names[-1])
    assert checked >= {"AttrValue", "ArgDef", "ApiDef", "NodeDef", "MetaInfoDef"}
