// Each group sums a block. Its work-items take PER elements each, in runs or interleaved.
kernel void reduce(global const float *values, global float *sums, int n)
{
    local float partial[GROUP];
    const int me = get_local_id(0), block = get_group_id(0) * GROUP * PER;
    float sum = 0;
    for (int i = 0; i < PER; i++)
        sum += values[block + (RUNS ? me * PER + i : i * GROUP + me)];
    partial[me] = sum;
#if HALVING
    for (int step = GROUP / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step)
            partial[me] += partial[me + step];
    }
#else
    for (int step = 1; step < GROUP; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % (2 * step) == 0)
            partial[me] += partial[me + step];
    }
#endif
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
