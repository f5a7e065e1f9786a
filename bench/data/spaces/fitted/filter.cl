// A square filter whose side is an argument. Each work-item makes PX x PY outputs.
kernel void filter(global const float *in, constant float *weights, global float *out, int n, int side)
{
    const int lx = get_local_id(0), ly = get_local_id(1), pitch = n + 16;
    const int x0 = get_group_id(0) * TX * PX, y0 = get_group_id(1) * TY * PY;
#if STAGED
    local float tile[TY * PY + 16][TX * PX + 16];
    for (int y = ly; y < TY * PY + side - 1; y += TY)
        for (int x = lx; x < TX * PX + side - 1; x += TX)
            tile[y][x] = in[(y0 + y) * pitch + x0 + x];
    barrier(CLK_LOCAL_MEM_FENCE);
#define AT(y, x) tile[y][x]
#else
#define AT(y, x) in[(y0 + (y)) * pitch + x0 + (x)]
#endif
    float sum[PY][PX] = {{0}};
    for (int dy = 0; dy < side; dy++)
        for (int dx = 0; dx < side; dx++)
#pragma unroll
            for (int y = 0; y < PY; y++)
#pragma unroll
                for (int x = 0; x < PX; x++)
                    sum[y][x] += AT(ly + y * TY + dy, lx + x * TX + dx) * weights[dy * side + dx];
    for (int y = 0; y < PY; y++)
        for (int x = 0; x < PX; x++)
            out[(y0 + ly + y * TY) * n + x0 + lx + x * TX] = sum[y][x];
}
