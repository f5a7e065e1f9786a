// Each work-item sums the pull of all bodies on PER of them.
kernel void nbody(global const float4 *restrict bodies, global float4 *restrict pulls, int n, float softening)
{
    const int me = get_local_id(0), first = get_group_id(0) * GROUP * PER + me;
    float4 mine[PER], pull[PER];
    for (int p = 0; p < PER; p++) {
        mine[p] = bodies[first + p * GROUP];
        pull[p] = 0;
    }
#if STAGED
    local float4 tile[GROUP];
#endif
    for (int start = 0; start < n; start += GROUP) {
#if STAGED
        tile[me] = bodies[start + me];
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
#pragma unroll UNROLL
        for (int j = 0; j < GROUP; j++) {
#if STAGED
            const float4 other = tile[j];
#else
            const float4 other = bodies[start + j];
#endif
            for (int p = 0; p < PER; p++) {
                const float3 d = other.xyz - mine[p].xyz;
                const float inverse = native_rsqrt(d.x * d.x + d.y * d.y + d.z * d.z + softening);
                pull[p].xyz += d * (other.w * inverse * inverse * inverse);
            }
        }
#if STAGED
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
    for (int p = 0; p < PER; p++)
        pulls[first + p * GROUP] = pull[p];
}
