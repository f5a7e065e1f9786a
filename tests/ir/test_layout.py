"""Sizes, alignments and offsets of records, against clang."""

import random
import re
import subprocess

from tests.helpers import lower, needs

MEMBERS = (
    "char short int long half float double char2 uchar3 short3 float2 float3 int8 double4 long16".split()
)


def random_records(rng, count):
    """Definitions, and expressions that measure them."""
    types, lines, measures = list(MEMBERS), [], []
    for number in range(count):
        members = []
        for at in range(rng.randint(1, 5)):
            suffix = rng.choice(["", "", "", "[3]", "[2][5]"])
            attribute = rng.choice([""] * 8 + ["__attribute__((aligned(32)))", "__attribute__((packed))"])
            members.append(f"{rng.choice(types)} m{at}{suffix} {attribute};")
        attribute = rng.choice([""] * 4 + ["__attribute__((packed))", "__attribute__((aligned(64)))"])
        name, kind = f"R{number}", rng.choice(["struct", "struct", "union"])
        lines.append(f"typedef {kind} {{ {' '.join(members)} }} {attribute} {name};")
        measures += [
            f"sizeof({name})",
            f"__alignof__({name})",
            f"(size_t)&(({name} *)0)->m{len(members) - 1}",
        ]
        types += [name] if number < 12 else []
    return "\n".join(lines), measures


@needs("clang-19")
def test_layout_agrees_with_clang():
    definitions, measures = random_records(random.Random(1), 200)
    table = f"{definitions}\nconstant long measures[] = {{{', '.join(measures)}}};\n"
    command = ["clang-19", "-x", "cl", "-target", "spir64", "-w", "-S", "-emit-llvm", "-", "-o", "-"]
    module = subprocess.run(command, input=table, capture_output=True, text=True, check=True).stdout
    expected = re.findall(r"i64 (\d+)", next(line for line in module.splitlines() if "@measures" in line))
    program = lower(table + "kernel void k(global long *out) { *out = measures[*out]; }")
    assert [value.attr for value in program.kernels[0].buffers[0].contents.values()] == list(
        map(int, expected)
    )
