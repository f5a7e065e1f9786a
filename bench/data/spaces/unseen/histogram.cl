// Counts values from 0 to 1 in 256 bins. A group counts in COPIES local tables, or with none, in global memory.
#define BINS 256

kernel void histogram(global const float *values, global int *counts, int n)
{
    const int me = get_local_id(0), start = get_group_id(0) * GROUP * PER;
#if COPIES
    local int own[COPIES * BINS];
    for (int i = me; i < COPIES * BINS; i += GROUP)
        own[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    for (int i = 0; i < PER; i++) {
        const int bin = (int)(values[start + i * GROUP + me] * BINS) & (BINS - 1);
#if COPIES
        atomic_inc(&own[bin * COPIES + me % COPIES]);
#else
        atomic_inc(&counts[bin]);
#endif
    }
#if COPIES
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = me; bin < BINS; bin += GROUP) {
        int total = 0;
        for (int copy = 0; copy < COPIES; copy++)
            total += own[bin * COPIES + copy];
        atomic_add(&counts[bin], total);
    }
#endif
}
