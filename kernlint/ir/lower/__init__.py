"""Lower the checked syntax tree to IR in one walk, inlining calls, folding constants and numbering values.

Types, the meaning of names and the choice of overloads all come from `sema`.
"""

from kernlint.ir.lower import expressions, lvalues, statements
from kernlint.ir.lower.kernels import lower_head, lower_kernel

__all__ = ["expressions", "lower_head", "lower_kernel", "lvalues", "statements"]
