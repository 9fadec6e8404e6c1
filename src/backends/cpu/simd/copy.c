#include "backends/cpu/copy.h"

#include <string.h>

#include "backends/cpu/simd/lanes.h"
#include "backends/cpu/simd/stream.h"

/* Shuffles are cheapest within 16-byte pieces of a vector, so loads do the rest of a transposition. */
enum { PIECE_BYTES = 16, SHORT_ROW = 8, SHORTEST_STREAM = 128, ROWS_AHEAD = 8 };
typedef WK_VECTOR(uint64_t) words;
typedef uint64_t piece __attribute__((vector_size(PIECE_BYTES), aligned(1), may_alias));

WK_INLINE words load_pieces(const char *first, int64_t step WK_UNUSED) {
#define PIECE(i) (*(const piece *)(first + (i)*step))
#define PAIR(i) __builtin_shufflevector(PIECE(i), PIECE((i) + 1), 0, 1, 2, 3)
#if WK_VECTOR_BYTES == 64
    return __builtin_shufflevector(PAIR(0), PAIR(2), 0, 1, 2, 3, 4, 5, 6, 7);
#elif WK_VECTOR_BYTES == 32
    return PAIR(0);
#else
    return PIECE(0);
#endif
}

static void copy_runs(char *out, const char *in, const wk_copy_tile *tile, int64_t size) {
    int64_t bytes = tile->columns * size, out_row = tile->out_row * size, in_row = tile->in_row * size;
    bool streams = tile->streams && bytes >= SHORTEST_STREAM;
    for (int64_t left = tile->rows; left > 0; left--, out += out_row, in += in_row) {
        if (streams &&
            left > ROWS_AHEAD) { /* the lines that a row shares with its neighbours are not streamed */
            const char *first = out + ROWS_AHEAD * out_row;
            if ((uintptr_t)first % WK_CACHE_LINE) __builtin_prefetch(first, 1);
            if ((uintptr_t)(first + bytes) % WK_CACHE_LINE) __builtin_prefetch(first + bytes, 1);
        }
        if (streams) wk_stream(out, in, bytes);
        else memcpy(out, in, bytes);
    }
    if (streams) wk_stream_end();
}

#define TYPED(name) WK_PASTE(name##_, BITS)
#define T WK_PASTE(WK_PASTE(uint, BITS), _t)
#define SIDE (PIECE_BYTES * 8 / BITS)
#define ZIP_PIECES(i, half) ((i) / SIDE * SIDE + (half)*SIDE / 2 + (i) % SIDE / 2 + (i) % 2 * LANES)

#define BITS 8
#include "backends/cpu/simd/copy_typed.h"
#define BITS 16
#include "backends/cpu/simd/copy_typed.h"
#define BITS 32
#include "backends/cpu/simd/copy_typed.h"
#define BITS 64
#include "backends/cpu/simd/copy_typed.h"

const wk_copy_loops WK_FOR_THIS_ISA(wk_copies) = {{{copy_8, transpose_8, stage_8},
                                                   {copy_16, transpose_16, stage_16},
                                                   {copy_32, transpose_32, stage_32},
                                                   {copy_64, transpose_64, stage_64}}};
