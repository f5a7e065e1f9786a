// The softmax of each row. LANES work-items share a row, and may keep their part of it in registers.
#define WIDTH 1024
#define SHARE (WIDTH / LANES)
#define COLUMN(i) (RUNS ? lane * SHARE + (i) : (i) * LANES + lane)

float across_row(local float *row, int lane, float value, bool largest)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    row[lane] = value;
    for (int step = LANES / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step)
            row[lane] = largest ? fmax(row[lane], row[lane + step]) : row[lane] + row[lane + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return row[0];
}

kernel void softmax(global const float *restrict in, global float *restrict out, int rows)
{
    local float shared[ROWS][LANES];
    const int lane = get_local_id(0), start = get_global_id(1) * WIDTH;
#if KEEP
    float kept[SHARE];
#pragma unroll
    for (int i = 0; i < SHARE; i++)
        kept[i] = in[start + COLUMN(i)];
#define VALUE(i) kept[i]
#define EACH _Pragma("unroll") for (int i = 0; i < SHARE; i++)
#else
#define VALUE(i) in[start + COLUMN(i)]
#define EACH for (int i = 0; i < SHARE; i++)
#endif
    float top = -INFINITY, sum = 0;
    EACH top = fmax(top, VALUE(i));
    top = across_row(shared[get_local_id(1)], lane, top, true);
    EACH sum += native_exp(VALUE(i) - top);
    const float scale = 1 / across_row(shared[get_local_id(1)], lane, sum, false);
    EACH out[start + COLUMN(i)] = native_exp(VALUE(i) - top) * scale;
}
