"""The operand and result types of operators (C99 6.5; OpenCL C 3.0, 6.4.6 and 6.5).

Each function notes the type that the operation is done in, which lowering converts the operands to.
"""

from __future__ import annotations

from functools import lru_cache

from kernlint.grammar import ast
from kernlint.sema.arithmetic import ARITHMETIC, COMPARISONS, SHIFTS, evaluate
from kernlint.sema.constants import fold
from kernlint.sema.context import ANYTHING, EXPRESSIONS, Context, handles, pointer_to
from kernlint.sema.conversions import (
    INTEGRAL,
    NUMERIC,
    advice,
    common_scalar,
    convert,
    converted_constant,
    is_integer,
    is_null,
    is_number,
    promoted,
    rank,
    spaces_overlap,
)
from kernlint.sema.lvalues import dereference, require_modifiable
from kernlint.sema.model import Constant, Declared, Typed
from kernlint.sema.types import (
    BOOL,
    DOUBLE,
    INT,
    LONG,
    SAMPLER,
    SIGNED,
    UNKNOWN,
    VOID,
    Image,
    Pointer,
    Scalar,
    Term,
    Type,
    Vector,
    kind_of,
    same_type,
    vector_of,
    width_of,
)

_INTEGER_ONLY = frozenset({"%", "&", "|", "^", "<<", ">>", "~"})
_LOGICAL = ("&&", "||")
_OPERATIONS = ARITHMETIC | SHIFTS


def truth_type(compared: Type) -> Type:
    """The result of comparing: `int`, or a vector of signed integers as wide as the elements."""
    if isinstance(compared, Vector):
        return vector_of(SIGNED[compared.element.align], compared.count)
    return UNKNOWN if compared is UNKNOWN else INT


def _applies(sign: str, operand: Typed) -> bool:
    """Whether `sign` can take this operand, whatever the other one is."""
    kind = kind_of(operand.type)
    if kind == "pointer":
        return sign in ("+", "-", "!", *_LOGICAL) or sign in COMPARISONS
    if kind == "handle":
        return sign in ("==", "!=") and operand.type.name in ("queue_t", "clk_event_t")
    return kind == "unknown" or kind in (INTEGRAL if sign in _INTEGER_ONLY else NUMERIC)


@handles(EXPRESSIONS, ast.Unary)
def unary(cx: Context, node: ast.Unary) -> Typed:
    sign = node.op
    if sign == "&":
        return _address_of(cx, node)
    operand = cx.value(node.operand)
    if sign == "*":
        return dereference(cx, node, operand)
    if not _applies(sign, operand) or (sign != "!" and isinstance(operand.type, Pointer)):
        return (
            ANYTHING if operand.guessed else cx.error(node, f"`{sign}` does not apply to {{}}", operand.type)
        )
    if sign == "!":
        cx.notes.types[node] = operand.type
        known = isinstance(operand.constant, int | float)
        return Typed(truth_type(operand.type), operand.guessed, int(not operand.constant) if known else None)
    type = cx.notes.types[node] = promoted(operand.type)
    constant = converted_constant(operand, type, node)
    if sign != "+" and constant is not None:
        constant = fold("neg" if sign == "-" else "not", type, node, constant)
    return Typed(type, operand.guessed, constant)


def _address_of(cx: Context, node: ast.Unary) -> Typed:
    operand = cx.check(node.operand)
    if operand.variable:
        operand.variable.address_taken = True
    if operand.object is None or isinstance(operand.type, Image) or operand.type is SAMPLER:
        return ANYTHING if operand.guessed else cx.error(node, "this {} has no address", operand.type)
    if operand.picks:
        help = "copy the element into a variable, or cast the address of the whole vector"
        cx.error(node, "the address of a vector's element cannot be taken", help=help)
    return Typed(pointer_to(operand.object))


@handles(EXPRESSIONS, ast.Binary)
def binary(cx: Context, node: ast.Binary) -> Typed:
    return operate(cx, node, node.op, cx.value(node.left), cx.value(node.right))


def operate(cx: Context, node: ast.Node, sign: str, left: Typed, right: Typed) -> Typed:
    type = _arithmetic_type(sign, left.type, right.type) or _operation_type(cx, node, sign, left, right)
    if type is None:
        return ANYTHING
    cx.notes.types[node] = type
    guessed = left.guessed or right.guessed
    if guessed and not isinstance(type, Scalar):  # a known vector or pointer decides, whatever it meets
        known = right if left.guessed else left
        guessed = known.guessed or known.type is not type or (sign == "-" and isinstance(type, Pointer))
    constant = None if left.constant is None else _folded(node, sign, type, left, right)
    if sign in COMPARISONS or sign in _LOGICAL:
        return Typed(truth_type(type), guessed, constant)
    if sign == "-" and isinstance(type, Pointer) and isinstance(right.type, Pointer):
        return Typed(LONG, guessed)
    return Typed(type, guessed, constant)


def _folded(node: ast.Node, sign: str, type: Type, left: Typed, right: Typed) -> Constant | None:
    if sign in _LOGICAL:
        decided = not isinstance(left.constant, Term) and bool(left.constant) == (sign == "||")
        last = left.constant if decided or isinstance(left.constant, Term) else right.constant
        return int(bool(last)) if isinstance(last, int | float) and type is BOOL else None
    a, b = converted_constant(left, type, node), converted_constant(right, type, node)
    if sign in _OPERATIONS:
        return fold(_OPERATIONS[sign], type, node, a, b)
    if isinstance(a, int | float) and isinstance(b, int | float):
        return evaluate(COMPARISONS[sign], INT, *((b, a) if sign[0] == ">" else (a, b)))
    return None


@lru_cache(maxsize=2048)
def _arithmetic_type(sign: str, a: Type, b: Type) -> Type | None:
    """The type of an operation on numbers, or vectors of them, that is plainly valid. Most are."""
    kinds = INTEGRAL if sign in _INTEGER_ONLY else NUMERIC
    if kind_of(a) not in kinds or kind_of(b) not in kinds:
        return None
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return _scalar_type(sign, a, b)
    vector, other = (a, b) if isinstance(a, Vector) else (b, a)
    assert isinstance(vector, Vector)
    fits = other is vector or (isinstance(other, Scalar) and rank(other) <= rank(vector.element))
    return vector if fits and (vector is a or sign not in SHIFTS) else None


def _scalar_type(sign: str, a: Scalar, b: Scalar) -> Type:
    return BOOL if sign in _LOGICAL else promoted(a) if sign in SHIFTS else common_scalar(a, b)


def _operation_type(cx: Context, node: ast.Node, sign: str, left: Typed, right: Typed) -> Type | None:
    a, b = left.type, right.type
    wrong = [operand for operand in (left, right) if not _applies(sign, operand)]
    type = None if wrong else _combined(cx, sign, left, right)
    if type is None and not all(operand.guessed for operand in wrong or [left if left.guessed else right]):
        cx.error(node, f"`{sign}` does not apply to {{}} and {{}}", a, b, help=_advice(cx, sign, a, b))
    elif isinstance(type, Vector) and sign not in SHIFTS:
        _check_scalar_operand(cx, node, type, right if a is type else left)
    return type


def _combined(cx: Context, sign: str, left: Typed, right: Typed) -> Type | None:
    a, b = left.type, right.type
    if isinstance(a, Vector) or isinstance(b, Vector):
        if sign in SHIFTS:
            return a if width_of(b) in (1, width_of(a)) else b if left.guessed else None
        return _common_vector(a, b)
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return _scalar_type(sign, a, b)
    if sign in _LOGICAL:
        return BOOL
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        if sign == "+" or (
            sign == "-" and not same_type(a.target, b.target) and not (a.guessed or b.guessed)
        ):
            return None
        return a if spaces_overlap(a, b, cx.language) or is_null(left) or is_null(right) else None
    pointer, other = (a, b) if isinstance(a, Pointer) else (b, a)
    subtracted = sign == "-" and pointer is b
    return pointer if (is_integer(other) or other is UNKNOWN) and not subtracted else None


def _common_vector(a: Type, b: Type) -> Type | None:
    """Vectors are never converted to other vectors. A scalar is widened."""
    vector, other = (a, b) if isinstance(a, Vector) else (b, a)
    return vector if other is vector or other is UNKNOWN or is_number(other) else None


def _check_scalar_operand(cx: Context, node: ast.Node, vector: Vector, operand: Typed) -> None:
    scalar = operand.type
    if isinstance(scalar, Scalar) and not operand.guessed and rank(scalar) > rank(vector.element):
        suffix = (
            ", or write the literal with an `f`" if scalar is DOUBLE and operand.constant is not None else ""
        )
        message = "a scalar {} outranks the elements of {}, so it is not converted to them"
        cx.error(node, message, scalar, vector, help=f"cast the scalar to `{vector.element.name}`{suffix}")


def _advice(cx: Context, sign: str, a: Type, b: Type) -> str | None:
    if sign == "%" and "float" in (kind_of(a), kind_of(b)):
        return "use `fmod` for floating-point numbers"
    if isinstance(a, Vector) and isinstance(b, Vector):
        return advice(b, a, cx.language)
    return "a subscript or a `*` may be missing" if isinstance(a, Pointer) != isinstance(b, Pointer) else None


@handles(EXPRESSIONS, ast.Assign)
def assign(cx: Context, node: ast.Assign) -> Typed:
    value = cx.value(node.value)
    target = cx.check(node.target)
    if not require_modifiable(cx, node.target, target):
        return ANYTHING
    if node.op:
        value = operate(cx, node, node.op, Typed(target.type, target.guessed), value)
    convert(cx, node if node.op else node.value, value, target.type, "assigned to {}", target.guessed)
    return Typed(target.type, target.guessed)


@handles(EXPRESSIONS, ast.Step)
def step(cx: Context, node: ast.Step) -> Typed:
    target = cx.check(node.operand)
    if not require_modifiable(cx, node.operand, target):
        return ANYTHING
    type = target.type
    if not _applies("+", target) or (isinstance(type, Vector) and type.element.kind == "float"):
        return ANYTHING if target.guessed else cx.error(node, f"`{node.op * 2}` does not apply to {{}}", type)
    cx.notes.types[node] = common_scalar(type, INT) if isinstance(type, Scalar) else type
    return Typed(type, target.guessed)


@handles(EXPRESSIONS, ast.Conditional)
def conditional(cx: Context, node: ast.Conditional) -> Typed:
    test = cx.value(node.test)
    then, otherwise = test if node.then is node.test else cx.value(node.then), cx.value(node.otherwise)
    if not test.guessed and kind_of(test.type) not in (*INTEGRAL, "pointer"):
        cx.error(node.test, "the condition of `?:` cannot be {}", test.type, help="compare it with zero")
    guessed = then.guessed or otherwise.guessed
    type = _choice_type(cx, node, then, otherwise, promote=not isinstance(test.type, Vector))
    if type is None:
        message = "`?:` cannot choose between {} and {}"
        return ANYTHING if guessed else cx.error(node, message, then.type, otherwise.type)
    if isinstance(test.type, Vector):
        if not (isinstance(type, Vector) or is_number(type) or type is UNKNOWN):
            return ANYTHING if guessed else cx.error(node, "{} cannot choose between {}", test.type, type)
        chosen = vector_of(type, test.type.count) if isinstance(type, Scalar) else type
        if (chosen.size, width_of(chosen)) != (test.type.size, test.type.count) and not (
            guessed or test.guessed
        ):
            help = "the condition needs as many elements as the values, and elements of the same size"
            return cx.error(node, "{} cannot choose between values of type {}", test.type, type, help=help)
        type = chosen
    cx.notes.types[node] = type
    constant = None
    if isinstance(test.constant, int | float):
        constant = converted_constant(then if test.constant else otherwise, type, node)
    return Typed(type, guessed or (test.guessed and is_number(type)), constant)


def _choice_type(cx: Context, node: ast.Node, then: Typed, otherwise: Typed, promote: bool) -> Type | None:
    a, b = then.type, otherwise.type
    if VOID in (a, b):
        return VOID
    if a is b:
        return promoted(a) if promote else a
    if isinstance(a, Vector) or isinstance(b, Vector):
        type = _common_vector(a, b)
        if isinstance(type, Vector):
            _check_scalar_operand(cx, node, type, otherwise if a is type else then)
        return type
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        if UNKNOWN in (a, b) or (is_number(a) and is_number(b)):
            return common_scalar(a, b) if promote or UNKNOWN in (a, b) else max(a, b, key=rank)
        handle, zero = (a, otherwise) if a.kind == "handle" else (b, then)
        return handle if handle.kind == "handle" and is_null(zero) else None  # as for an event
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        if is_null(then) or is_null(otherwise):
            return b if is_null(then) else a
        if not spaces_overlap(a, b, cx.language):
            return None
        space = a.space if a.space == b.space else "generic"
        target = Declared(a.target, space, a.const or b.const, a.volatile or b.volatile)
        return pointer_to(
            target._replace(guessed=a.guessed or b.guessed or not same_type(a.target, b.target))
        )
    compound, other = (b, a) if isinstance(a, Scalar) else (a, b)
    return compound if other is UNKNOWN or (isinstance(compound, Pointer) and is_integer(other)) else None
