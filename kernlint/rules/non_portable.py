"""Code that builds with some vendors' compilers, and fails or means something else with others.

It reports `inline` without `static`, `long long` and `long double`, `NULL` and variadic macros in the older
versions of the language, `native_` functions on doubles, `atomic_` functions on 64-bit integers, an empty or
flexible array, `half` without its pragma, `typeof`, a `static` variable, and an extension or a language
feature that a chosen GPU lacks.

Each kind is reported once a file. It is a warning where the compiler of a GPU that you chose, with `--gpu`
or in the configuration, is known to refuse it. Otherwise it is a note.
`docs/portability.md` has each compiler's verdict.

Bad:
```c
// args: --gpu sm_86
__kernel void total(__global const float *values, __global float *sums)
{
    sums[get_global_id(0)] = sub_group_reduce_add(values[get_global_id(0)]);
}
```

Good:
```c
// args: --gpu sm_86
__kernel void total(__global const float *values, __global float *sums)
{
#ifdef cl_khr_subgroups
    sums[get_global_id(0)] = sub_group_reduce_add(values[get_global_id(0)]);
#else
    sums[get_global_id(0)] = values[get_global_id(0)];
#endif
}
```
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from kernlint.grammar import ast
from kernlint.grammar.places import macro_notes, place_of, place_of_token, text_of
from kernlint.grammar.preprocess.predefined import is_standard
from kernlint.hw import Gpu
from kernlint.ir.types import HALF, element_of
from kernlint.options import Build
from kernlint.result import Place, Related
from kernlint.rules.base import Finding, ProgramContext, Rule
from kernlint.rules.type_error import defaults_to_3_0, errors_of_version, trusted_errors
from kernlint.sema.declared_types import has_attribute
from kernlint.sema.model import Signature
from kernlint.sema.program import Checker
from kernlint.wording import listed


def _is_amd(gpu: Gpu) -> bool:
    return gpu.family in ("gcn", "cdna", "rdna")


def _is_nvidia(gpu: Gpu) -> bool:
    return gpu.family == "nvidia" and gpu.opencl_version >= 300


def _is_measured(gpu: Gpu) -> bool:
    """Whether its compiler was tried, so that its list of extensions is known to be whole."""
    return _is_amd(gpu) or _is_nvidia(gpu) or gpu.family == "intel"


class _Construct(NamedTuple):
    message: str  # `{}` stands for the code
    help: str
    refuses: Callable[[Gpu, Build], bool] = lambda gpu, build: False


_CONSTRUCTS = {
    "long long": _Construct(
        "`{}` is a `long long`, which AMD's, Intel's and NVIDIA's compilers make 128 bits wide",
        "write `long` or `ulong`, and `L` or `UL`, which are always 64 bits wide",
    ),
    "long double": _Construct(
        "`{}` is a `long double`, which Intel's and NVIDIA's compilers cannot compute with",
        "use `double`",
    ),
    "native double": _Construct(
        "`{}` is given a `double`, and exists only for `float`; AMD's compiler drops half of the digits",
        "call the function without its prefix, or cast the argument to `float`",
    ),
    "native double vector": _Construct(
        "`{}` is given a vector of `double`, and exists only for `float`; AMD's compiler refuses it",
        "call the function without its prefix",
        lambda gpu, build: _is_amd(gpu),
    ),
    "64-bit atomic": _Construct(
        "`{}` is given a 64-bit integer, which AMD's compiler refuses or takes for a 32-bit one",
        "write `atom_` for `atomic_`",
        lambda gpu, build: _is_amd(gpu),
    ),
    "empty array": _Construct(
        "the length `{}` is zero, which C does not allow; compilers that go through SPIR-V can refuse it",
        "give it at least one element, or leave the array out with `#if`",
    ),
    "empty local array": _Construct(
        "the length `{}` is zero, which C does not allow, and Intel's compiler refuses",
        "give it at least one element, or leave the array out with `#if`",
        lambda gpu, build: gpu.family == "intel",
    ),
    "flexible array": _Construct(
        "the member `{}` is an array with no length, which Intel's compiler refuses",
        "give it a length, or pass its elements in a buffer of their own",
        lambda gpu, build: gpu.family == "intel",
    ),
    "half": _Construct(
        "`{}` is a `half` and `cl_khr_fp16` is not enabled, which AMD's and NVIDIA's compilers refuse",
        "add `#pragma OPENCL EXTENSION cl_khr_fp16 : enable`, or use `vload_half` and `vstore_half`",
        lambda gpu, build: _is_amd(gpu) or _is_nvidia(gpu),
    ),
    "typeof": _Construct(
        "`{}` uses a keyword that OpenCL C lacks, and that AMD's and Intel's compilers refuse",
        "write `__typeof__`",
        lambda gpu, build: _is_amd(gpu) or gpu.family == "intel",
    ),
    "wide vector": _Construct(
        "`{}` needs `cl_qcom_extra_vector_types`, which only Qualcomm's compiler has",
        "put it under `#ifdef cl_qcom_extra_vector_types`, with shorter vectors for the other GPUs",
        lambda gpu, build: gpu.family != "adreno",
    ),
    "static variable": _Construct(
        "`{}` is `static` in a function, which AMD's and Intel's compilers refuse before OpenCL C 2.0",
        "move it to file scope",
        lambda gpu, build: _is_measured(gpu) and not defaults_to_3_0(gpu, build),
    ),
}


def check(context: ProgramContext) -> Iterator[Finding]:
    for finding in _findings(context):
        yield finding._replace(severity=None) if context.gpus_are_default else finding


def _findings(context: ProgramContext) -> Iterator[Finding]:
    for kind, node in context.program.semantics.extensions.items():
        message, help, refuses = _CONSTRUCTS[kind]
        if kind == "wide vector" and all(gpu.family == "adreno" for gpu in context.gpus.values()):
            continue  # like any extension that all the chosen GPUs have
        code = (
            node.name
            if isinstance(node, ast.Declarator)
            else text_of(node.function if isinstance(node, ast.Call) else node)
        )
        refusing = [name for name, gpu in context.gpus.items() if refuses(gpu, context.build)]
        yield _finding(
            message.format((code or "")[:40]), place_of(node), help, refusing, tuple(macro_notes(node))
        )
    for each in (_plain_inline, _null, _variadic_macro, _builtins, _half, _language_features):
        yield from each(context)


def _finding(
    message: str, place: Place, help: str | None, refusing: list[str], related: tuple[Related, ...] = ()
) -> Finding:
    if refusing:
        return Finding(message, place, help, tuple(refusing), related, "warning")
    return Finding(message, place, help, related=related)


def _plain_inline(context: ProgramContext) -> Iterator[Finding]:
    """In C99 it gives no definition to link with, so every call has to be inlined."""
    plain = [
        (definition, function)
        for definition, function in context.program.semantics.functions.items()
        if function.called
        and not (function.external or function.static or definition.is_kernel)
        and not any(has_attribute(function.attributes, name) for name in ("always_inline", "host_macro"))
    ]
    if not plain:
        return
    definition, function = min(
        plain, key=lambda each: (not has_attribute(each[1].attributes, "noinline"), each[1].defined_at)
    )
    unoptimised, kept = (
        "-cl-opt-disable" in context.build.flags,
        has_attribute(function.attributes, "noinline"),
    )
    yield _finding(
        f"`{definition.name}` is `inline` and not `static`, so there is nothing to link with if a call "
        "is not inlined; AMD's and NVIDIA's compilers then fail, as under `-cl-opt-disable`",
        place_of_token(definition.name_token),
        "write `static inline`" + (f", here and in {len(plain) - 1} more" if len(plain) > 1 else ""),
        [
            name
            for name, gpu in context.gpus.items()
            if (_is_amd(gpu) and (kept or unoptimised)) or (_is_nvidia(gpu) and unoptimised)
        ],
    )


def _null(context: ProgramContext) -> Iterator[Finding]:
    unit, semantics = context.program.unit, context.program.semantics
    if semantics.language.version >= 200 or "NULL" not in unit.consulted:
        return
    for definition in semantics.functions:
        for token in unit.tokens[unit.spans[definition]]:
            if (
                token.expansion
                and token.expansion.macro.name == "NULL"
                and is_standard(token.expansion.macro)
            ):
                message = "`NULL` came with OpenCL C 2.0; older PoCL and Intel compilers lack it in 1.2"
                yield Finding(message, place_of_token(token), "write `0`, or define it under `#ifndef NULL`")
                return


def _variadic_macro(context: ProgramContext) -> Iterator[Finding]:
    version, macros = context.build.stated_version, context.program.unit.variadic_macros
    if macros and (version or 0) < 300:
        macro, place = next(iter(macros.items()))
        yield _finding(
            f"`{macro.name}` is a variadic macro, which NVIDIA's compiler refuses with a `-cl-std` below 3.0",
            place,
            "give it a fixed number of parameters, or build with `-cl-std=CL3.0`",
            [name for name, gpu in context.gpus.items() if _is_nvidia(gpu) and version],
        )


def _builtins(context: ProgramContext) -> Iterator[Finding]:
    """The first call of each extension's or later version's functions."""
    calls: dict[str, tuple[ast.Call, Signature]] = {}
    for function in context.program.semantics.functions.values():
        for node, callee in function.body.calls.items() if function.body else ():
            if isinstance(callee, Signature) and callee.origin:
                calls.setdefault(callee.origin, (node, callee))
    build, needs_flag = context.build, True
    for origin, (node, signature) in calls.items():
        place, related = place_of(node), tuple(macro_notes(node))
        lacking = [name for name, gpu in context.gpus.items() if not _has(gpu, origin, build)]
        too_old = [name for name, gpu in context.gpus.items() if _needs_2_0(gpu, signature, build)]
        if lacking:
            known = [name for name in lacking if _is_measured(context.gpus[name]) or origin == "2.0"]
            names = known or lacking
            verb = ("lacks" if len(names) == 1 else "lack") if known else "may lack"
            needed = "OpenCL C 2.0" if origin == "2.0" else f"`{origin}`"
            guard = "#if __OPENCL_C_VERSION__ >= 200" if origin == "2.0" else f"#ifdef {origin}"
            message = f"this `{signature.name}` needs {needed}, which {listed(names)} {verb}"
            advice = f"put it under `{guard}`, with another way for the other GPUs"
            yield Finding(message, place, advice, tuple(names), related, "warning" if known else None)
        elif too_old and needs_flag:
            needs_flag = False
            message = (
                f"`{signature.name}` needs OpenCL C 2.0 or 3.0 on {listed(too_old)}, and the default is 1.2"
            )
            advice = "build with `-cl-std=CL2.0`; if the host does, pass `--build-options=-cl-std=CL2.0`"
            certain = build.strict or build.stated_version
            yield Finding(message, place, advice, tuple(too_old), related, "warning" if certain else None)


def _has(gpu: Gpu, origin: str, build: Build) -> bool:
    """Whether the GPU has an extension or a feature at all. NVIDIA's driver has two that it does not list."""
    if _is_nvidia(gpu) and origin in ("cl_khr_3d_image_writes", "__opencl_c_work_group_collective_functions"):
        return True
    if origin == "2.0":
        return gpu.opencl_version >= 200
    if origin.startswith("__opencl_c_"):
        return origin in gpu.features or (gpu.opencl_version == 200 and build.stated_version != 300)
    if origin == "cl_khr_subgroups" and (
        "cl_intel_subgroups" in gpu.extensions or "__opencl_c_subgroups" in gpu.features
    ):
        return True
    return origin in gpu.extensions


def _needs_2_0(gpu: Gpu, signature: Signature, build: Build) -> bool:
    """NVIDIA's driver has some of the later functions in every version, so it is left out."""
    origin = signature.origin or ""
    if gpu.family == "intel" and signature.name == "ctz":
        return False
    is_later = not origin.startswith("cl_") or (origin == "cl_khr_subgroups" and _is_amd(gpu))
    return is_later and (build.stated_version or 120) < 200 and not _is_nvidia(gpu)


def _half(context: ProgramContext) -> Iterator[Finding]:
    lacking = [name for name, gpu in context.gpus.items() if not gpu.fp16]
    for function in context.program.semantics.functions.values() if lacking else ():
        for node, type in function.body.types.items() if function.body else ():
            if element_of(type) is HALF:
                known = [name for name in lacking if context.gpus[name].confirmed("fp16")]
                message = f"this needs `cl_khr_fp16`, which is not offered on {listed(known or lacking)}"
                advice = (
                    "compute in `float`, with `vload_half` and `vstore_half`; or use `#ifdef cl_khr_fp16`"
                )
                yield Finding(
                    message, place_of(node), advice, tuple(known or lacking), (), "warning" if known else None
                )
                return


def _language_features(context: ProgramContext) -> Iterator[Finding]:
    """What OpenCL C 1.2 lacks, where that is no error on all the chosen GPUs."""
    build, program = context.build, context.program
    if build.stated_version == 300:
        lacking = [
            name
            for name, gpu in context.gpus.items()
            if "__opencl_c_generic_address_space" not in gpu.features and not _is_nvidia(gpu)
        ]
        old = (
            Checker(program.unit, program.semantics.language._replace(version=120)).run().errors
            if lacking
            else []
        )
        if errors := errors_of_version(context, old, 300):
            yield _finding(
                f"this needs a feature that OpenCL C 3.0 makes optional, such as the generic address space, "
                f"and that is not offered on {listed(lacking)}",
                place_of(errors[0].node),
                "name the address space of each pointer, and keep variables at file scope `__constant`",
                [name for name in lacking if _is_measured(context.gpus[name])],
            )
    elif all(defaults_to_3_0(gpu, build) for gpu in context.gpus.values()):
        for error in errors_of_version(context, trusted_errors(context), 300)[:1]:
            message = (
                f"{error.message}; NVIDIA's compiler defaults to 3.0 and accepts it, and the others do not"
            )
            yield Finding(message, place_of(error.node), error.help)


RULE = Rule("non-portable", "Portability", "note", __doc__, check_program=check)
