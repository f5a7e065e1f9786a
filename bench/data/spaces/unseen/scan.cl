// The running sums of each block. A work-item sums a run of PER elements, and the group then joins the runs.
#define BLOCK (GROUP * PER)
#define SLOT(i) ((i) + PAD * ((i) / 32))

kernel void scan(global const float *in, global float *out, int n)
{
    local float totals[2][GROUP];
    const int me = get_local_id(0), start = get_group_id(0) * BLOCK;
#if STAGED
    local float block[SLOT(BLOCK)];
    for (int i = me; i < BLOCK; i += GROUP)
        block[SLOT(i)] = in[start + i];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    float run[PER], sum = 0;
#pragma unroll
    for (int i = 0; i < PER; i++)
#if STAGED
        run[i] = sum += block[SLOT(me * PER + i)];
#else
        run[i] = sum += in[start + me * PER + i];
#endif
    int side = 0;
    totals[side][me] = sum;
    for (int step = 1; step < GROUP; step *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        totals[side ^ 1][me] = totals[side][me] + (me >= step ? totals[side][me - step] : 0);
    }
    const float before = totals[side][me] - sum;
#if STAGED
#pragma unroll
    for (int i = 0; i < PER; i++)
        block[SLOT(me * PER + i)] = before + run[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = me; i < BLOCK; i += GROUP)
        out[start + i] = block[SLOT(i)];
#else
#pragma unroll
    for (int i = 0; i < PER; i++)
        out[start + me * PER + i] = before + run[i];
#endif
}
