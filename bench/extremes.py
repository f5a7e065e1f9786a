"""Input at and past the stated limits, as the text of a file `k.cl`."""


def kernel(body, before="", result="out[get_global_id(0)]"):
    head = "kernel void k(global int *p, global int *out, int n)"
    return f"{before}\n{head}\n{{\nint x = p[get_global_id(0)];\n{body}\n{result} = x;\n}}\n"


def doubling_calls(kernels=1):
    helpers = "".join(f"int f{n + 1}(int x) {{ return f{n}(x) * f{n}(x + 1); }}\n" for n in range(60))
    callers = "".join(f"kernel void k{n}(global int *p) {{ *p = f60(*p); }}\n" for n in range(kernels))
    return "int f0(int x) { return x * x; }\n" + helpers + callers


PAST_A_LIMIT = {
    "doubling macros": lambda: kernel(
        "x = M60;", "#define M0 x\n" + "".join(f"#define M{n + 1} M{n} + M{n}\n" for n in range(60))
    ),
    "self-include": lambda: kernel("", '#include "k.cl"\n#include "k.cl"'),
    "nested brackets": lambda: kernel(f"x = {'(' * 20_000}x{')' * 20_000};"),
    "nested blocks": lambda: kernel("if (x) {" * 20_000 + "}" * 20_000),
    "doubling calls": doubling_calls,
    "doubling calls, shared": lambda: doubling_calls(kernels=50),
    "doubling structs": lambda: kernel(
        "S40 a = {x}, b = a; x = *(int *)&b;",
        "typedef int S0;" + "".join(f"typedef struct {{ S{n} a, b; }} S{n + 1};" for n in range(40)),
    ),
    "deep calls": lambda: kernel(
        "x = f999(x);",
        "int f0(int x) { return x; }"
        + "".join(f"int f{n + 1}(int x) {{ return f{n}(x); }}" for n in range(999)),
    ),
    "huge local array": lambda: kernel(
        "local int t[1L << 40]; t[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x = t[0];"
    ),
    "two billion unrolled": lambda: kernel(
        "#pragma unroll\nfor (int i = 0; i < 2000000000; i++) x += p[i] * i;"
    ),
    "nested unrolls": lambda: kernel(
        "".join(f"\n#pragma unroll\nfor (int i{n} = 0; i{n} < 1000; i{n}++)" for n in range(3))
        + " x = x * x + 1;",
        result="*p",
    ),
    "race after many returns": lambda: kernel(
        "".join(f"if (x == p[{n}]) return; x += n;" for n in range(1_000)), result="*p"
    ),
    "binary file": lambda: bytes(range(256)) * 4096,
}

ORDINARY = {
    "long sum": lambda: kernel("x = " + " + ".join(f"p[{n}]" for n in range(10_000)) + ";"),
    "long condition": lambda: kernel(
        "if (" + " || ".join(f"x == {n * n}" for n in range(5_000)) + ") x = p[1];"
    ),
    "long else-if chain": lambda: kernel(" else ".join(f"if (x == {n}) x = p[{n}];" for n in range(5_000))),
    "long switch": lambda: kernel(
        "switch (x) {" + "".join(f"case {n}: x = p[{n}]; break;" for n in range(5_000)) + "}"
    ),
    "many returns": lambda: kernel("".join(f"if (x == p[{n}]) return; x += n;" for n in range(5_000))),
    "deep loops": lambda: kernel(
        "".join(f"for (int i{n} = 0; i{n} < n; i{n}++) " for n in range(300)) + "x += p[x];"
    ),
    "huge private array": lambda: kernel("int t[1000000000] = {1}; t[x] = 2; x = t[n];"),
    "huge unset array": lambda: kernel("int t[1L << 50]; t[(1L << 50) - 1] = x; t[n] = 2; x = t[5];"),
    "huge shifts": lambda: kernel("x += (1 << 2000000000) + (1L << -1) + (x >> 0xffffffffffffffff);"),
    "long racing loops": lambda: kernel(
        "local int t[8192]; for (int i = get_local_id(0); i < 8192; i++) t[i] = p[i];"
        "for (int i = get_local_id(0); i < n; i += get_local_size(0)) t[i] = x; barrier(1); x = t[1];"
    ),
    "long loop": lambda: kernel(
        "local int t[64]; for (int i = 0; i < 2000000000; i++) {"
        " t[get_local_id(0)] = x; barrier(CLK_LOCAL_MEM_FENCE); x += t[0]; barrier(CLK_LOCAL_MEM_FENCE); }"
    ),
}
