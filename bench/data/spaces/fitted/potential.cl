// The potential of some charges on a grid. Each work-item makes PER points of one row.
kernel void potential(global const float4 *charges, global float *grid, int n, int count)
{
    const int x = get_group_id(0) * TX * PER + get_local_id(0), y = get_global_id(1);
    float sum[PER] = {0};
    for (int c = 0; c < count; c++) {
        const float4 charge = charges[c];
        const float dy = y * 0.01f - charge.y, across = dy * dy + charge.z * charge.z;
#pragma unroll
        for (int p = 0; p < PER; p++) {
            const float dx = (x + p * TX) * 0.01f - charge.x, square = dx * dx + across;
#if MATH == 0
            sum[p] += charge.w * native_rsqrt(square);
#elif MATH == 1
            sum[p] += charge.w * rsqrt(square);
#else
            sum[p] += charge.w / sqrt(square);
#endif
        }
    }
    for (int p = 0; p < PER; p++)
        grid[y * n + x + p * TX] = sum[p];
}
