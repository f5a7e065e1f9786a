// out = a + scale * b, on PER vectors of WIDTH floats to a work-item, in runs or interleaved.
#define JOIN(a, b) a##b
#define VECTOR(width) JOIN(float, width)
#if WIDTH == 1
typedef float vector;
#else
typedef VECTOR(WIDTH) vector;
#endif

kernel void triad(global const vector *a, global const vector *b, global vector *out, int n, float scale)
{
    const int me = get_global_id(0);
    for (int i = 0; i < PER; i++) {
        const int at = RUNS ? me * PER + i : i * get_global_size(0) + me;
        out[at] = a[at] + scale * b[at];
    }
}
