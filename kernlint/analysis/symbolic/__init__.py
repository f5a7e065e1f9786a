"""Symbolic execution of one work-group, and the solver that answers questions about the result.

A *lane* is a work-item, numbered as hardware packs them: x first, then y, then z. All lanes run at once.

- `vectors`: a number for each lane, and sets of lanes as bit masks.
- `expressions`: symbolic values and predicates. `algebra` and `predicates` build them; `ranges` bounds them.
- `slicing` keeps the code that feeds addresses, tests and barriers. `executor` and `instructions` run it.
- `trace`: the launch that is run, and the accesses, barriers and branches that result.
- `substitution` rewrites a trace for guessed arguments, or as a second group sees it.
- `solver` finds a `model`, which gives each unknown a number. It tries `refutation`, then `search`, and
  then `smt`. `agreement` shows that lanes compute the same.
"""
