// One step of heat flow in a cube. Each work-item marches through DEPTH planes.
kernel void heat(global const float *in, global float *out, int n, float rate)
{
    const int x = get_global_id(0), y = get_global_id(1), plane = n * n;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        return;
    int at = (get_global_id(2) * DEPTH + 1) * plane + y * n + x;
    float below = in[at - plane], here = in[at];
    for (int z = 0; z < DEPTH; z++, at += plane) {
        const float above = in[at + plane];
#if !KEEP
        below = in[at - plane];
        here = in[at];
#endif
        out[at] = here + rate * (below + above + in[at - 1] + in[at + 1] + in[at - n] + in[at + n] - 6 * here);
        below = here;
        here = above;
    }
}
