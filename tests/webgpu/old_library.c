/* All that Wick may call in a wgpu-native of another version. */
unsigned wgpuGetVersion(void);
unsigned wgpuGetVersion(void) { return 24U << 24 | 1U << 16; }
