// Sums the channels of a signal, each delayed by a trial's own amount. A work-item makes SAMPLES x TRIALS sums.
kernel void dedisperse(global const float *restrict signal, global float *restrict sums, int n, int trials, int channels)
{
    const int sample = get_group_id(0) * TX * SAMPLES + get_local_id(0), trial = get_global_id(1) * TRIALS;
    float sum[TRIALS][SAMPLES] = {{0}};
    for (int channel = 0; channel < channels; channel++)
#pragma unroll
        for (int t = 0; t < TRIALS; t++) {
            const int start = channel * (n + 1024) + ((trial + t) * channel >> 8) + sample;
#pragma unroll
            for (int s = 0; s < SAMPLES; s++)
                sum[t][s] += signal[start + s * TX];
        }
#pragma unroll
    for (int t = 0; t < TRIALS; t++)
#pragma unroll
        for (int s = 0; s < SAMPLES; s++)
            sums[(trial + t) * n + sample + s * TX] = sum[t][s];
}
