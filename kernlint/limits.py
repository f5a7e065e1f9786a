"""The bounds on input and on work. Past one, the user gets a finding instead of a hang."""

FILE_BYTES = 16 << 20
FILE_LINES = 1 << 20
INCLUDE_DEPTH = 200
EXPANDED_TOKENS = 3_000_000  # per program
NESTING = 2_000  # brackets, blocks or macro calls inside one another
CALL_DEPTH = 200
KERNEL_STEPS = 600_000  # per kernel and pass: instructions made, folded or reused
ABRIDGED_KERNELS = 2  # per program; each further kernel past KERNEL_STEPS cuts that limit for the rest
UNROLLED_TRIPS = 4_096
REPORTED_ERRORS = 20  # of one rule in one program


class LimitError(Exception):
    """Input went past a stated limit. The message says which, in the user's terms."""
