// The variance of each column of a table. SLICES work-items share a column, and each takes PER columns.
kernel void columns(global const float *table, global float *variances, int n, int rows)
{
    local float sums[SLICES][TX * PER], squares[SLICES][TX * PER];
    const int lx = get_local_id(0), slice = get_local_id(1), first = get_group_id(0) * TX * PER;
    float sum[PER] = {0}, square[PER] = {0};
    for (int row = slice; row < rows; row += SLICES)
        for (int p = 0; p < PER; p++) {
            const float value = table[row * n + first + p * TX + lx];
            sum[p] += value;
            square[p] += value * value;
        }
    for (int p = 0; p < PER; p++) {
        sums[slice][p * TX + lx] = sum[p];
        squares[slice][p * TX + lx] = square[p];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int column = slice * TX + lx; column < TX * PER; column += TX * SLICES) {
        float total = 0, power = 0;
        for (int s = 0; s < SLICES; s++) {
            total += sums[s][column];
            power += squares[s][column];
        }
        variances[first + column] = power / rows - total * total / rows / rows;
    }
}
