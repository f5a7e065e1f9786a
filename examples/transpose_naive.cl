// Transposes a square matrix, one element for each work-item. docs/walkthrough.md makes it faster.
kernel void transpose(global float *restrict out, global const float *restrict in, int n)
{
    const int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = in[y * n + x];
}
