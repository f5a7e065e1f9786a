// Finds the nearest of some centres for each point, as k-means does. A point has 16 coordinates.
#define COORDINATES 16
#define CENTRES 128

kernel void nearest(global const float *points, global const float *centres, global float *labels, int n)
{
    const int first = get_group_id(0) * GROUP * PER + get_local_id(0);
#if STAGED
    local float near[CENTRES * COORDINATES];
    for (int i = get_local_id(0); i < CENTRES * COORDINATES; i += GROUP)
        near[i] = centres[i];
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    global const float *near = centres;
#endif
    float mine[PER][COORDINATES], least[PER], label[PER];
#pragma unroll
    for (int p = 0; p < PER; p++) {
        const int point = first + p * GROUP;
        least[p] = INFINITY;
        label[p] = 0;
#pragma unroll
        for (int d = 0; d < COORDINATES; d++)
            mine[p][d] = points[PLANAR ? d * n + point : point * COORDINATES + d];
    }
    for (int c = 0; c < CENTRES; c++)
#pragma unroll
        for (int p = 0; p < PER; p++) {
            float square = 0;
#pragma unroll
            for (int d = 0; d < COORDINATES; d++) {
                const float gap = mine[p][d] - near[c * COORDINATES + d];
                square += gap * gap;
            }
            label[p] = square < least[p] ? c : label[p];
            least[p] = fmin(least[p], square);
        }
#pragma unroll
    for (int p = 0; p < PER; p++)
        labels[first + p * GROUP] = label[p];
}
