// LANES work-items share each row of a matrix, which is stored by rows or by columns.
kernel void matvec(global const float *restrict matrix, global const float *restrict x, global float *restrict y, int n)
{
    const int lane = get_local_id(BY_ROWS ? 0 : 1), slot = get_local_id(BY_ROWS ? 1 : 0);
    const int row = get_group_id(0) * ROWS + slot;
    local float partial[ROWS][LANES + 1];
    float sum = 0;
#pragma unroll UNROLL
    for (int k = lane; k < n; k += LANES)
        sum += matrix[BY_ROWS ? row * n + k : k * n + row] * x[k];
    partial[slot][lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0) {
        for (int k = 1; k < LANES; k++)
            sum += partial[slot][k];
        y[row] = sum;
    }
}
