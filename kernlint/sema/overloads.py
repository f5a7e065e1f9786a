"""Overload resolution, by the rules of C++ that clang applies to OpenCL C.

Each argument's conversion to each candidate's parameter gets a rank. The call goes to the candidate that
is at least as good as every other for all arguments, and better for one; without one it is ambiguous.
An argument whose type is guessed fits anything equally well, and its guess only breaks ties.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kernlint.sema.builtin_functions import builtin_overloads
from kernlint.sema.conversions import is_assignable, is_null, promoted, space_fits, space_of
from kernlint.sema.model import Language, Signature, Typed
from kernlint.sema.types import (
    DOUBLE,
    FLOAT,
    HALF,
    UNKNOWN,
    VOID,
    Pointer,
    Scalar,
    Type,
    Vector,
    same_type,
)

# Ranks, best first. The gaps leave room for what tells two conversions of pointers apart.
_EXACT, _PROMOTION, _CONVERSION, _WIDENING, _FROM_VOID, _MISMATCH = range(0, 60, 10)
_NEVER = 1000
_MOST_REMEMBERED = 20_000


class Resolution(NamedTuple):
    """`signature` is the overload to go on with, even where the call is ambiguous."""

    signature: Signature | None
    problem: Literal["none fits", "ambiguous"] | None = None
    guessed: bool = False  # another may be meant, once the host's macros are defined
    exact: bool = False
    needs_fp64: bool = False  # it is ambiguous only where `double` exists
    viable: tuple[Signature, ...] = ()  # all that may be meant, where some argument's type is guessed


_resolved: dict[object, Resolution] = {}


def resolve_builtin(name: str, args: Sequence[Typed], language: Language) -> Resolution:
    key = (name, language.generic_pointers, *map(_key, args))
    found = _resolved.get(key)
    if found is None:
        if len(_resolved) > _MOST_REMEMBERED:
            _resolved.clear()
        found = _resolved[key] = _resolve_on_any_device(builtin_overloads(name), args, language)
    return found


def _key(arg: Typed) -> object:
    type = arg.type
    if isinstance(type, Pointer):
        return (
            type.target,
            type.space,
            type.const,
            type.volatile,
            type.guessed,
            arg.guessed,
            arg.constant == 0,
        )
    return type, arg.guessed, arg.constant == 0


def _resolve_on_any_device(
    overloads: list[Signature], args: Sequence[Typed], language: Language
) -> Resolution:
    """The overloads for `double` exist only on some devices, and so does an ambiguity that they cause."""
    found = resolve(overloads, args, language)
    if found.signature and any(_element(arg.type) is UNKNOWN for arg in args):
        return found._replace(signature=_shared_part(found.signature, found.viable))
    if found.problem != "ambiguous":
        return found
    without_half = [each for each in overloads if not _involves(each, HALF)]
    if (
        not any(_element(arg.type) is HALF for arg in args)
        and not (plain := resolve(without_half, args, language)).problem
    ):
        return plain._replace(guessed=True)
    floats = [Typed(FLOAT) if arg.type is DOUBLE else arg for arg in args]
    single = resolve([each for each in without_half if not _involves(each, DOUBLE)], floats, language)
    return found if single.problem else found._replace(signature=single.signature, needs_fp64=True)


def _element(type: Type) -> Type:
    type = type.target if isinstance(type, Pointer) else type
    return type.element if isinstance(type, Vector) else type


def _involves(signature: Signature, element: Scalar) -> bool:
    return any(_element(type) is element for type in signature.parameters)


def resolve(overloads: Sequence[Signature], args: Sequence[Typed], language: Language) -> Resolution:
    viable: list[tuple[Signature, list[int]]] = []
    known_ranks: list[dict[Type, int]] = [{} for _ in args]  # many overloads share each parameter's type
    for signature in overloads:
        parameters = signature.parameters
        if len(parameters) == len(args) or (signature.variadic and len(parameters) < len(args)):
            ranks = []
            for arg, known, wanted in zip(args, known_ranks, parameters, strict=False):
                if wanted not in known:
                    known[wanted] = _EXACT if arg.guessed else _rank(arg, wanted, language)
                ranks.append(known[wanted])
                if ranks[-1] == _NEVER:
                    break
            else:
                viable.append((signature, ranks))
    if not viable:
        return Resolution(None, "none fits")
    viable = [each for each in viable if max(each[1], default=0) < _MISMATCH] or viable  # the last resort
    guessed = any(arg.guessed or (isinstance(arg.type, Pointer) and _is_vague(arg.type)) for arg in args)
    least = min(sum(ranks) for _, ranks in viable)
    closest = (each for each in viable if sum(each[1]) == least)
    best, best_ranks = min(closest, key=lambda each: _preference(each[0], args, language))
    if guessed:
        candidates = [signature for signature, _ in viable]
        one_result = all(each.result is best.result for each in candidates)
        return Resolution(best, None, not one_result, not any(best_ranks), viable=tuple(candidates))
    for other, ranks in viable:
        if other is not best and (
            ranks == best_ranks or any(a < b for a, b in zip(ranks, best_ranks, strict=False))
        ):
            return Resolution(best, "ambiguous")
    return Resolution(best, exact=max(best_ranks, default=_EXACT) < _PROMOTION)


def _is_vague(pointer: Pointer) -> bool:
    return pointer.guessed or pointer.target is UNKNOWN


def _preference(signature: Signature, args: Sequence[Typed], language: Language) -> tuple[int, int]:
    """Among equals, the one that suits the guessed types, and then the one that narrows least."""
    pairs = list(zip(args, signature.parameters, strict=False))
    guesses = sum(_rank(Typed(arg.type), wanted, language) for arg, wanted in pairs if arg.guessed)
    losses = sum(
        (wanted is DOUBLE) + 2 * ((wanted.size or 0) < min(arg.type.size or 0, 4 if wanted is FLOAT else 8))
        for arg, wanted in pairs
    )
    return guesses, losses


def _shared_part(best: Signature, candidates: Sequence[Signature]) -> Signature:
    """What all the candidates agree on, for a call with arguments of unknown types."""
    parameters = tuple(
        wanted if all(each.parameters[at] is wanted for each in candidates) else UNKNOWN
        for at, wanted in enumerate(best.parameters)
    )
    result = best.result if all(each.result is best.result for each in candidates) else UNKNOWN
    return best._replace(result=result, parameters=parameters)


def _rank(arg: Typed, wanted: Type, language: Language) -> int:
    given = arg.type
    if given is wanted or wanted is UNKNOWN:
        return _EXACT
    if isinstance(given, Pointer) and isinstance(wanted, Pointer):
        return _CONVERSION if is_null(arg) else _pointer_rank(given, wanted, language)
    if not is_assignable(arg, wanted, language):
        return _NEVER
    if isinstance(wanted, Vector):
        return _WIDENING
    return _PROMOTION if promoted(given) is wanted or (given is FLOAT and wanted is DOUBLE) else _CONVERSION


def _pointer_rank(given: Pointer, wanted: Pointer, language: Language) -> int:
    if not space_fits(given, wanted, language):
        return _NEVER
    widened = space_of(given, language) != space_of(wanted, language)
    if given.const > wanted.const or given.volatile > wanted.volatile:
        return _MISMATCH + widened
    added = widened + (wanted.const > given.const) + (wanted.volatile > given.volatile)
    if same_type(given.target, wanted.target):
        return _EXACT + added
    if wanted.target is VOID:
        return _CONVERSION + added
    return (_FROM_VOID if given.target is VOID else _MISMATCH) + widened
