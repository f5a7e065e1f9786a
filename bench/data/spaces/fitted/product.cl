// A matrix product through square tiles. Each work-item makes a block of RX x RY neighbouring elements.
kernel __attribute__((reqd_work_group_size(TILE / RX, TILE / RY, 1)))
void product(global const float *a, global const float *b, global float *out, int n)
{
    const int lx = get_local_id(0), ly = get_local_id(1), me = ly * (TILE / RX) + lx;
    const int x0 = get_group_id(0) * TILE, y0 = get_group_id(1) * TILE;
    local float left[TILE][DEPTH + PAD], right[DEPTH][TILE];
    float sum[RY][RX] = {{0}};
    for (int k0 = 0; k0 < n; k0 += DEPTH) {
        for (int i = me; i < TILE * DEPTH; i += TILE * TILE / (RX * RY)) {
            left[i / DEPTH][i % DEPTH] = a[(y0 + i / DEPTH) * n + k0 + i % DEPTH];
            right[i / TILE][i % TILE] = b[(k0 + i / TILE) * n + x0 + i % TILE];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int y = 0; y < RY; y++)
#pragma unroll
                for (int x = 0; x < RX; x++)
                    sum[y][x] += left[ly * RY + y][k] * right[k][lx * RX + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#pragma unroll
    for (int y = 0; y < RY; y++)
#pragma unroll
        for (int x = 0; x < RX; x++)
            out[(y0 + ly * RY + y) * n + x0 + lx * RX + x] = sum[y][x];
}
