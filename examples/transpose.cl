// Transposes a square matrix through a tile in local memory. The host defines TILE, ROWS and PAD.
kernel void transpose(global float *restrict out, global const float *restrict in, int n)
{
    local float tile[TILE][TILE + PAD];
    const int x = get_local_id(0), left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    for (int y = get_local_id(1); y < TILE; y += ROWS)
        tile[y][x] = in[(top + y) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int y = get_local_id(1); y < TILE; y += ROWS)
        out[(left + y) * n + top + x] = tile[x][y];
}
