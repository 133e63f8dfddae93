"""First inputs for fuzz_text_format.c."""

import sys
from pathlib import Path

PUT = r"""# A comment
op {
  graph_op_name: "A" visibility: HIDDEN
  endpoint < name: 'a' "\u00e9\ud83d\ude00\x41\101\n\0" deprecated: true >
  in_arg: [{name: "x", rename_to: "y"}, {name: "y"; rename_to: "x"}]
  out_arg { name: "z" description: "`z`" }
  arg_order: ["y", "x"]
  attr { name: "T" rename_to: "U" default_value { VALUE } }
  description: <<END
Of `x`.
END
  description_prefix: "p" description_suffix: "s"
}
op { graph_op_name: "A" description_prefix: "q" }
"""
OP_LIST = """op { name: "B" attr { name: "T" default_value { VALUE } minimum: -1 } }
op { name: "A" output_arg { type: DT_FLOAT experimental_full_type { args { s: "T" } } } }
op { name: "B" deprecation { version: 7 } }
"""
VALUES = [
    "list { i: [-1, 0x10, 017] f: [1e-3f, -inf, nan, .5] b: [t, 0] type: [DT_BOOL, 3] s: '\\377' }",
    "tensor { uint64_val: 1 uint32_val: 2 double_val: 3 tensor_shape { dim { size: -1 } } }",
    "func { name: 'f' attr { key: 'a' value { i: 1 } } attr { key: 'b' value { func {} } } }",
]
for number, text in enumerate(t.replace("VALUE", v) for t in (PUT, OP_LIST) for v in VALUES):
    Path(sys.argv[1], f"seed-{number}").write_text(text)
