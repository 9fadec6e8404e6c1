/* Many rows times int codes, on the tensor cores of sm_80 and later: one instruction multiplies a block of 16
 * of the weight's rows by a block of 8 rounded rows. The warps of a block of threads share the depth, so that
 * even a few rows keep the GPU busy.
 *
 * In a warp, each four neighbouring threads are a team, which holds one row of each operand: a run each. */
#include "quantized.cuh"

using arguments = wk_cuda_rounded_arguments;

constexpr int TILE_ROWS = WK_CUDA_TILE_ROWS, COLUMNS = WK_CUDA_TILE_COLUMNS, STEP = WK_CUDA_STEP_BLOCKS;
constexpr int TEAMS = WARP / BLOCK_RUNS, TEAM_COLUMNS = COLUMNS / TEAMS;
static_assert(TEAMS == TILE_ROWS && STEP == BLOCK_RUNS && TILE_ROWS * COLUMNS == THREADS);

inline int team() { return threadIdx.x % WARP / BLOCK_RUNS; }
inline int member() { return threadIdx.x % BLOCK_RUNS; }

/* A warp for each tile. */
template <class T, int BITS> inline void round_tiles(const arguments &job) {
    i64 number = thread_number() / WARP, row_tile = number / job.padded_blocks;
    if (row_tile >= job.row_tiles) return;
    i64 row = row_tile * TILE_ROWS + team(), block = number - row_tile * job.padded_blocks;
    bool exists = row < job.m && block * BLOCK < job.weight.columns;
    rounded_run<BITS> rounded(exists ? load_run<T>(job.a, row, block * BLOCK_RUNS + member()) : run<T>{});
    EACH(i, 2) job.tiles[number].quads[threadIdx.x % WARP][i] = rounded.quads[i];
    job.tiles[number].scales[team()] = rounded.scale;
}

/* Run r of the block that member b of a team has becomes run b of member r's. */
template <int BITS> inline void transpose_in_team(coded_block<BITS> &codes) {
    constexpr int RUN_WORDS = coded_block<BITS>::RUN_WORDS;
    EACH(level, 2) {
        bool is_upper = member() >> level & 1;
        EACH(i, BITS) {
            if (i / RUN_WORDS >> level & 1) continue;
            u32 &lower = codes.words[i], &upper = codes.words[i + (RUN_WORDS << level)];
            u32 received = __shfl_xor_sync(WHOLE_WARP, is_upper ? lower : upper, 1 << level);
            lower = is_upper ? received : lower;
            upper = is_upper ? upper : received;
        }
    }
}

/* Products of the two weight rows that this team has with rows 2 * member() and the next. */
template <int BITS>
inline void multiply_block(i32 (&products)[2][2], const coded_block<BITS> *codes, int block, uint2 a) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%10, %10, %10, %10};"
        : "=r"(products[0][0]), "=r"(products[0][1]), "=r"(products[1][0]), "=r"(products[1][1])
        : "r"(codes[0].quad(block, 0)), "r"(codes[1].quad(block, 0)), "r"(codes[0].quad(block, 1)),
          "r"(codes[1].quad(block, 1)), "r"(a.x), "r"(a.y), "r"(0));
}

/* STEP blocks of the weight rows that a team has. Each member loads one of each row, as one piece. */
template <class S, int BITS> struct weight_step {
    coded_block<BITS> codes[TEAM_COLUMNS] = {};
    S scales[TEAM_COLUMNS] = {}; /* widening them here would wait for their loads */

    weight_step(const wk_coded_matrix &weight, const weight_row<S, BITS> *rows, int first) {
        int block = first + member();
        if (block >= int(weight.columns) / BLOCK) return;
        i64 scale_at = scale_place(weight, block);
        EACH(c, TEAM_COLUMNS) {
            codes[c] = rows[c].block(block);
            scales[c] = rows[c].scales[scale_at];
        }
    }
};

template <class S, int BITS, int ROW_TILES>
inline void multiply_step(f32 (&sums)[ROW_TILES][TEAM_COLUMNS][2], weight_step<S, BITS> step,
                          const wk_cuda_rounded_tile *tiles, int tile_step) {
    EACH(c, TEAM_COLUMNS) transpose_in_team(step.codes[c]);
    EACH(block, STEP) {
        f32 scales[TEAM_COLUMNS];
        EACH(c, TEAM_COLUMNS)
            scales[c] =
                __shfl_sync(WHOLE_WARP, widen(step.scales[c]), block, BLOCK_RUNS) * coded_block<BITS>::UNIT;
        EACH(t, ROW_TILES) {
            const wk_cuda_rounded_tile &tile = tiles[i64(t) * tile_step + block];
            uint2 a = reinterpret_cast<const uint2 *>(tile.quads)[threadIdx.x % WARP];
            float2 a_scales = reinterpret_cast<const float2 *>(tile.scales)[member()];
            EACH(pair, TEAM_COLUMNS / 2) {
                i32 products[2][2];
                multiply_block(products, step.codes + 2 * pair, block, a);
                EACH(i, 4) {
                    int c = 2 * pair + i / 2;
                    f32 &sum = sums[t][c][i % 2];
                    sum = fmaf(products[i / 2][i % 2], scales[c] * (i % 2 ? a_scales.y : a_scales.x), sum);
                }
            }
        }
    }
}

/* Adds up the warps' sums of one tile, in a fixed order. */
template <class T>
inline void deliver_tile(const arguments &job, i64 top, i64 left, const f32 (&sums)[TEAM_COLUMNS][2]) {
    __shared__ f32
        parts[WARPS][TILE_ROWS][COLUMNS + 4]; /* the padding spreads a warp's writes over the banks */
    __syncthreads();
    EACH(i, TEAM_COLUMNS * 2)
        parts[threadIdx.x / WARP][2 * member() + i % 2][i / 2 * TEAMS + team()] = sums[i / 2][i % 2];
    __syncthreads();
    int row = threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
    f32 sum = 0;
    EACH(warp, WARPS) sum += parts[warp][row][column];
    deliver<T>(job, top + row, left + column, sum);
}

/* Blocks of threads that share weights follow each other, and so find them in the cache. */
template <class T, class S, int BITS, int ROW_TILES> inline void multiply_tiles(const arguments &job) {
    u32 bands = job.row_tiles / ROW_TILES;
    i64 first_tile = i64(blockIdx.x % bands) * ROW_TILES, left = i64(blockIdx.x / bands) * COLUMNS;
    const wk_cuda_rounded_tile *tiles = job.tiles + first_tile * job.padded_blocks;
    f32 sums[ROW_TILES][TEAM_COLUMNS][2] = {};
    weight_row<S, BITS> rows[TEAM_COLUMNS];
    EACH(c, TEAM_COLUMNS) rows[c] = {job.weight, left + c * TEAMS + team()};
    int first = threadIdx.x / WARP * STEP;
    for (weight_step<S, BITS> step(job.weight, rows, first); first < job.padded_blocks;
         first += WARPS * STEP) {
        weight_step<S, BITS> next(job.weight, rows, first + WARPS * STEP);
        multiply_step(sums, step, tiles + first, job.padded_blocks);
        step = next;
    }
    EACH(t, ROW_TILES) deliver_tile<T>(job, (first_tile + t) * TILE_ROWS, left, sums[t]);
}
