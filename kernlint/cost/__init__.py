"""How long a kernel takes on a GPU, and what bounds it. One model serves every kernel.

1. `blocks` turns the compiled kernel into blocks, each with its instruction counts and its accesses.
2. `execution` runs one work-group from the middle of the launch on numbers, and samples its long loops.
3. `requests` and `footprints` work out what the accesses ask of local memory and of each cache.
4. `work` adds all that up for one group, and `timing` turns it into time with the GPU's rates.

The times serve to compare kernels and to tell what matters in one. They are not predictions.
This package imports numpy, so import it only where it is needed.
"""
