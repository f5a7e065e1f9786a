"""Kernels that the tests of the text report and of the page share."""

SOURCE = """\
float4 square(float4 v)
{
    return v * v;
}

__kernel void heavy(__global float16 *m, int steps)
{
    __global float16 *mine = m + 4 * (get_global_id(1) * get_global_size(0) + get_global_id(0));
    float16 a = mine[0], b = mine[1], c = mine[2], d = mine[3], e = a + b, f = c + d;
    for (int i = 0; i < steps; ++i) {
        a *= b; b *= c; c *= d; d *= e; e *= f; f *= a;
    }
    mine[0] = a + b + c + d + e + f;
}

__kernel void tiled(__global float4 *image, __local float *spare)
{
    __local float4 tile[16][16]; // </script><img src=x onerror="document.title='hacked'"> \x1b[31m
    const int x = get_local_id(0), y = get_local_id(1);
    spare[x] = 0;
    tile[y][x] = square(image[get_global_id(1) * get_global_size(0) + get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    image[get_global_id(1) * get_global_size(0) + get_global_id(0)] = tile[x][y] + spare[y];
}

__kernel void unsized(__global float *data)
{
    __local float row[TILE];
    row[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = row[0];
}
"""
LAUNCH = "--local-size 16,16 --global-size 64,32"

TOO_MUCH_LOCAL = """\
kernel void greedy(global float *out)
{
    local float tile[40000];
    tile[get_local_id(0)] = out[get_local_size(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[0];
}
"""

UNROLLED = """\
float weight(float t)
{
    float r = t * t * t + 1.0f;
    return r;
}

kernel void resample(global float *out, global const float *in, int n)
{
    const int x = get_global_id(0);
    const float phase = in[x];
    float sum = 0.0f;
    for (int row = 0; row < n; ++row) {
        #pragma unroll
        for (int i = 0; i < 16; ++i)
            sum += weight(phase + i) * in[row * n + x + i];
    }
    out[x] = sum;
}
"""


def local_argument(name):
    return f"""\
kernel void {name}(global float *data, local float *spare)
{{
    spare[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = spare[get_local_size(0) - 1 - get_local_id(0)];
}}
"""
