"""The Access patterns rules: their numbers against plain counting, and their advice by following it."""

import random
import re

import pytest

import kernlint

IDS = "const int x = get_local_id(0), y = get_local_id(1), id = get_global_id(0);"
SYNC = "barrier(CLK_LOCAL_MEM_FENCE);"
WARM = "for (int i = 0; i < 40; ++i) v = sin(v);"
COOL = "for (int i = 0; i < 40; ++i) v = exp(v);"


def notes(rule, body, size=None, gpus="sm_86", parameters="", **options):
    text = f"__kernel void k(__global float *out, int n{parameters})\n{{\n{IDS}\n{body}\n}}\n"
    result = kernlint.lint_text(text, gpus=gpus, local_size=size, select=rule, config=False, **options)
    assert all((found.rule, found.severity) == (rule, "note") for found in result.diagnostics), result
    assert len(result.diagnostics) <= 1
    return result.diagnostics[0] if result.diagnostics else None


def counted_degree(index, size):
    """For floats on 32 banks: the most different words that one warp asks of one bank."""
    words = [index(lane % size[0], lane // size[0]) for lane in range(size[0] * size[1])]
    warps = [set(words[first : first + 32]) for first in range(0, len(words), 32)]
    return max(sum(word % 32 == bank for word in warp) for warp in warps for bank in range(32))


def transposition(pitch, flat, rows=32):
    declared, written, read = f"[{rows}][{pitch}]", "[y][x]", "[x][y]"
    if flat:
        declared, written, read = f"[{rows * pitch}]", f"[y * {pitch} + x]", f"[x * {pitch} + y]"
    return f"__local float t{declared};\nt{written} = out[id];\n{SYNC}\nout[id] = t{read};"


@pytest.mark.parametrize("seed", range(40))
def test_the_degree_is_right_and_the_padding_removes_it(seed):
    choose = random.Random(seed).choice
    size, pitch, flat = choose([(32, 8), (32, 4), (16, 16)]), choose([32, 34, 36, 40, 48, 64]), seed % 2

    def degrees(pitch):
        return counted_degree(lambda x, y: y * pitch + x, size), counted_degree(
            lambda x, y: x * pitch + y, size
        )

    before, found = degrees(pitch), notes("bank-conflict", transposition(pitch, flat), size)
    if found is None:
        assert max(before) <= 2
        return
    assert found.message.startswith(f"{max(before)}-way")
    padded = re.match(r"(?:declare it as `t\[32\]\[|put the rows of `t` )(\d+)", found.help)
    assert padded or size[0] < 32
    if padded:
        after = degrees(int(padded[1]))
        assert after[found.place.line > 5] == 1
        assert all(new <= old for new, old in zip(after, before, strict=True))


@pytest.mark.parametrize("seed", range(40))
def test_any_index_gets_the_degree_that_counting_gives(seed):
    choose = random.Random(seed).choice
    scale, mask, shift = choose([4, 8, 12, 16, 32]), choose([0, 1, 5, 31]), choose([0, 1, 2])
    index = f"((x ^ {mask}) >> {shift}) * {scale} + x % {choose([1, 2, 3])}"
    body = f"__local float t[4096]; t[x] = out[id]; {SYNC} out[id] = t[{index}];"
    expected = counted_degree(lambda x, y: eval(index, {"x": x}), (64, 1))
    found = notes("bank-conflict", body, 64)
    assert found.message.startswith(f"{expected}-way") if found else expected < 4


def test_the_swizzle_removes_what_no_padding_does():
    found = notes("bank-conflict", transposition(16, False, 16), (16, 16))
    assert "no padding removes it" in found.help
    assert "`t[y][x ^ (y % 16)]`" in found.help
    assert "`t[16][18]`, which trades it for a 2-way conflict at line 5" in found.help
    assert counted_degree(lambda x, y: y * 16 + (x ^ y % 16), (16, 16)) == 1
    assert counted_degree(lambda x, y: x * 16 + (y ^ x % 16), (16, 16)) == 1


def test_padding_must_fit_every_gpu():
    body = transposition(32, False, rows=256)
    assert "`t[256][33]`" in notes("bank-conflict", body, (32, 8)).help
    tight = notes("bank-conflict", body, (32, 8), gpus="sm_86,hd5870").help
    assert tight.startswith("padding would overflow local memory; use `t[y][x ^ (y % 32)]`")


def test_padding_keeps_vectors_aligned():
    body = (
        f"__local float t[32][32]; *(__local float4 *)&t[y][x % 8 * 4] = out[id]; {SYNC} out[id] = t[x][y];"
    )
    assert "[33]" not in notes("bank-conflict", body, (32, 8)).help


def test_an_array_that_is_copied_whole_is_not_padded():
    copy = "event_t e = async_work_group_copy(&t[0][0], out, 1024, 0); wait_group_events(1, &e);"
    found = notes("bank-conflict", f"__local float t[32][32]; {copy} out[id] = t[x][y];", (32, 8))
    assert "padding would not suit the copy" in found.help


def test_each_array_gets_its_own_padding():
    body = (
        f"__local float a[32][32], b[32][64]; a[y][x] = b[y][x] = id; {SYNC}\nout[id] = a[x][y]\n+ b[x][y];"
    )
    found = notes("bank-conflict", body, (32, 8))
    said = " ".join([found.help, *(note.message for note in found.related)])
    assert "`a[32][33]`" in said
    assert "`b[32][65]`" in said


@pytest.mark.parametrize("stride", [1, 2, 3, 4, 7, 8, 100])
@pytest.mark.parametrize(("gpu", "lanes", "segment"), [("sm_86", 32, 32), ("gfx906", 16, 64)])
def test_segments_are_those_that_counting_gives(gpu, lanes, segment, stride):
    touched, ideal = len({4 * stride * lane // segment for lane in range(lanes)}), 4 * lanes // segment
    found = notes("uncoalesced-access", f"out[{stride} * id] = 1;", gpus=gpu)
    assert bool(found) == (stride >= 3)
    if found:
        assert (
            f"{touched} segments of `out` on {gpu}, where a coalesced access needs {ideal}" in found.message
        )
        assert f"work-items 0 and 1 are {4 * stride} bytes apart" in found.message


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("out[id * n + get_global_id(1)] = 1;", "swap the axes"),
        ("out[id * n + get_global_id(1)] = out[get_global_id(1) * n + id];", "transpose a tile"),
        ("for (int i = 0; i < n; ++i) out[id * n + i] = i;", "interleave"),
        ("out[id * 8 + 3] = 1;", "structure of arrays"),
        ("out[id * n] = 1;", "unless the stride is one or two"),
    ],
)
def test_the_advice_fits_the_cause(body, advice):
    assert advice in notes("uncoalesced-access", body).help


def test_the_launch_decides_the_size_of_a_chunk():
    body = "int each = 65536 / get_global_size(0); for (int i = 0; i < each; ++i) out[id * each + i] = i;"
    assert "256 bytes apart" in notes("uncoalesced-access", body, 64, global_size=1024).message
    assert not notes("uncoalesced-access", body, 64, global_size=65536)


def test_a_negligible_access_is_left_alone():
    body = "float v = out[id * 8]; for (int j = 0; j < n; ++j) {{ {} }} out[id] = v;"
    assert notes("uncoalesced-access", body.format("v += j;"))
    assert not notes("uncoalesced-access", body.format(WARM))


def branch(test):
    return f"float v = out[id + get_global_id(1) * n]; if ({test}) {WARM} else {COOL} out[id] = v;"


@pytest.mark.parametrize("gpus", ["sm_86", "gfx906", "sm_86,gfx906"])
@pytest.mark.parametrize("test", ["y % 2", "get_global_id(1) & 1", "id % 2", "x < get_local_size(0) / 2"])
def test_the_shape_that_is_named_does_not_split(test, gpus):
    found = notes("divergent-branch", branch(test), (16, 16), gpus)
    shape = tuple(map(int, re.match(r"groups of (\d+)x(\d+) would not", found.help).groups()))
    assert shape[0] * shape[1] == 256
    assert not notes("divergent-branch", branch(test), shape, gpus)


@pytest.mark.parametrize("test", ["(x + y) % 2", "x % 2", "x < 8"])
def test_no_shape_is_named_that_would_split_or_drop_an_arm(test):
    assert notes("divergent-branch", branch(test), (16, 16)).help.startswith("renumber")


def test_many_small_branches_add_up():
    body = "".join(f"if ((x + {i}) % 2) v = sin(v) * cos(v) * exp(v);\n" for i in range(30))
    assert notes("divergent-branch", f"float v = out[id]; {body} out[id] = v;", 256)


def test_a_deep_nest_of_loops_has_a_price():
    loops = "".join(f"for (int i{level} = 0; i{level} < n; ++i{level})" for level in range(220))
    assert notes("uncoalesced-access", f"{loops} out[8 * id] += 1;")
