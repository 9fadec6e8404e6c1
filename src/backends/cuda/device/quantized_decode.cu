/* Decodes a panel of any quantized weight. Each thread takes the same run of a few rows. */
#include "quantized.cuh"

using arguments = wk_cuda_decode_arguments;

/* The first `count` codes of a run, the first in the lowest bits. */
template <int BITS> inline u64 load_codes(const u8 *bytes, int count) {
    using whole = either<BITS == 8, u64, either<BITS == 4, u32, u16>>;
    if (count == RUN && reinterpret<u64>(bytes) % sizeof(whole) == 0)
        return *reinterpret_cast<const whole *>(bytes);
    u64 codes = 0;
    for (int i = 0; i * 8 < count * BITS; i++) codes |= u64(bytes[i]) << i * 8;
    return codes;
}

template <class T, class S, int TYPE, int BITS> inline void decode(const arguments &job) {
    constexpr int ROWS = WK_CUDA_DECODED_ROWS;
    const wk_coded_matrix &weight = job.weight;
    i64 band = thread_number() / job.runs, place = thread_number() - band * job.runs;
    i64 column = job.first_column + place * RUN, block = column / weight.block_columns;
    int count = wk_lesser(RUN, weight.columns - column);
    int in_block = wk_lesser(count, (block + 1) * weight.block_columns - column);
    u64 codes[ROWS];
    const S *scales[ROWS];
    f32 first_scales[ROWS];
    EACH(r, ROWS) {
        i64 row = job.first_row + wk_lesser(band * ROWS + r, job.rows - 1);
        codes[r] = load_codes<BITS>(weight.codes + row * weight.row_step + column * BITS / 8, count);
        scales[r] = scales_of<S>(weight, row) + block * weight.scale_column_step;
        first_scales[r] = widen(*scales[r]);
    }
    EACH(r, ROWS) {
        if (band * ROWS + r >= job.rows) return;
        f32 scale[RUN];
        EACH(i, RUN) scale[i] = first_scales[r];

        for (int i = in_block; i < count; i += wk_lesser(RUN, weight.block_columns)) {
            f32 next = widen(*(scales[r] += weight.scale_column_step));
            EACH(j, RUN) scale[j] = j < i ? scale[j] : next;
        }
        run<T> decoded;
        EACH(i, RUN)
            decoded.at[i] =
                narrow<T>(convert<T>(wk_code_value(wk_code_type(TYPE), codes[r] >> i * BITS) * scale[i]));
        static_cast<run<T> *>(job.panel)[(band * ROWS + r) * job.runs + place] = decoded;
    }
}
