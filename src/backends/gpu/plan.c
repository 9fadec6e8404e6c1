#include "backends/gpu/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    /* Up to here a launch costs more than the work, so one plain kernel serves every size and alignment. */
    SMALL_COUNT = 1 << 17,
    LARGE_COUNT = 1 << 24, /* from here on, one more launch hardly matters */
    ACCESS_BYTES = 16,
    SECTOR_BYTES = 32, /* the least that memory delivers */
    MAX_WIDTH = 8,
    USUAL_THREADS = 256,
    ACROSS_THREADS = 512,
    MOST_STRIPS = 8,
};

/* One group works on a row, so a long one pays only if there are enough to occupy the device. */
bool wk_gpu_holds_rows(int64_t rows, int64_t columns) { return columns <= (rows < 128 ? 1 << 16 : 1 << 18); }

static const wk_view *operand_of(const wk_kernel *kernel, const wk_instruction *step) {
    if (step->opcode == WK_DO_STORE) return &kernel->outputs[step->operand];
    return step->opcode == WK_DO_LOAD || step->opcode == WK_DO_INDEX ? &kernel->inputs[step->operand] : NULL;
}

static int64_t last_stride(const wk_layout *layout) {
    return layout->rank ? layout->strides[layout->rank - 1] : 0;
}

int64_t wk_gpu_reach_of(const wk_layout *layout) {
    int64_t reach = 0;
    for (int dim = 0; dim < layout->rank; dim++)
        reach += (layout->sizes[dim] - 1) * llabs(layout->strides[dim]);
    return reach;
}

/* What the choices below need to know of a program. */
typedef struct {
    wk_domain domain;
    int64_t block, rows;
    int64_t reach;       /* the greatest distance between two elements of the domain or of an operand */
    int element_size;    /* the largest among per-element operands whose elements are side by side */
    int64_t lines, line; /* if an operand is transposed, its last two sizes */
    bool has_rows, broadcasts, small;
} survey;

static bool is_transposed(const wk_layout *layout) {
    int last = layout->rank - 1;
    return last > 0 && llabs(layout->strides[last - 1]) == 1 && llabs(layout->strides[last]) > 1;
}

static survey survey_of(const wk_kernel *kernel) {
    const wk_program *program = kernel->arguments;
    wk_domain domain = program->domain;
    survey found = {
        .domain = domain, .block = program->block, .reach = wk_domain_count(domain), .element_size = 1};
    found.small = found.reach <= SMALL_COUNT;
    for (int i = 0; i < program->count; i++) {
        const wk_instruction *step = &program->instructions[i];
        found.has_rows |= step->per_row;
        found.broadcasts |= step->opcode == WK_DO_BROADCAST;
        const wk_view *view = operand_of(kernel, step);
        if (!view) continue;
        found.reach = wk_larger(found.reach, wk_gpu_reach_of(&view->layout));
        if (step->opcode == WK_DO_INDEX || step->per_row) continue;
        if (is_transposed(&view->layout)) {
            found.lines = view->layout.sizes[view->layout.rank - 2];
            found.line = view->layout.sizes[view->layout.rank - 1];
        }
        if (last_stride(&view->layout) == 1)
            found.element_size = (int)wk_larger(found.element_size, wk_dtypes[view->dtype].size);
    }
    if (!found.has_rows) found.block = domain.columns;
    found.rows = domain.outer * wk_ceil_div(domain.columns, found.block) * domain.inner;
    return found;
}

/* A chunk must not straddle the end of a run of `extent` elements. */
static int width_within(const survey *work, int64_t extent) {
    int width = (int)wk_lesser(ACCESS_BYTES / work->element_size, MAX_WIDTH);
    return work->small || extent % width ? 1 : width;
}

static int lanes_for(int64_t columns, int per_lane, int most) {
    return (int)wk_lesser(wk_gpu_power_of_two(wk_ceil_div(columns, per_lane)), most);
}

/* Each of these returns how many columns of a row a group covers at a time. */
static int64_t walk_flat(wk_gpu_plan *plan, const survey *work) {
    wk_gpu_recipe *recipe = &plan->recipe;
    int elements = work->small ? 1 : MAX_WIDTH;
    recipe->walk = WK_WALK_FLAT;
    recipe->width = width_within(work, work->block);
    recipe->chunks = elements / recipe->width;
    recipe->holds_row = true;
    recipe->most_threads = USUAL_THREADS;
    plan->grid = (wk_gpu_grid){wk_ceil_div(work->block, (int64_t)USUAL_THREADS * elements), USUAL_THREADS, 1};
    return work->block;
}

/* Short lines lie close together in any case. */
static bool suits_tiles(const survey *work) {
    int shortest = work->lines <= MOST_STRIPS ? 2 * USUAL_THREADS : WK_GPU_TILE / 4;
    return !work->has_rows && !work->small && work->line >= shortest;
}

/* What a transposed operand's memory delivers beside one element, the same group needs for its next lines. */
static int64_t walk_tiles(wk_gpu_plan *plan, const survey *work) {
    wk_gpu_recipe *recipe = &plan->recipe;
    bool in_strips = work->lines <= MOST_STRIPS;
    int width = (int)wk_lesser(width_within(work, work->line), in_strips ? MAX_WIDTH / 2 : MAX_WIDTH);
    int height = in_strips ? (int)work->lines : WK_GPU_TILE;
    int breadth = in_strips ? USUAL_THREADS * width : WK_GPU_TILE;
    recipe->walk = in_strips ? WK_WALK_STRIPS : WK_WALK_TILES;
    recipe->width = width;
    recipe->chunks = height * breadth / (USUAL_THREADS * width);
    recipe->holds_row = true;
    recipe->most_threads = USUAL_THREADS;
    int64_t tiles = wk_ceil_div(work->block / work->line, height) * wk_ceil_div(work->line, breadth);
    plan->grid = (wk_gpu_grid){tiles, USUAL_THREADS, 1};
    return breadth;
}

/* A lane takes less of a short row, so that together they still fill the sectors that they touch. */
static int elements_of_lane(const survey *work, int width) {
    enum { FEWEST = 4, MOST = 16 };
    int64_t share = wk_gpu_power_of_two(work->block) * width * work->element_size / SECTOR_BYTES;
    return work->small ? FEWEST : (int)wk_lesser(wk_larger(share, wk_larger(FEWEST, width)), MOST);
}

/* Drops the warps of a row, or else the quarter of each lane's elements, that would have nothing to do. */
static void trim(int64_t columns, int width, int *lanes, int *elements) {
    int fewer = *elements / 4 * 3;
    if (*lanes > 2 * WK_GPU_WARP) *lanes = (int)wk_round_up(wk_ceil_div(columns, *elements), WK_GPU_WARP);
    else if (fewer % width == 0 && columns <= (int64_t)*lanes * fewer) *elements = fewer;
}

/* Spreads each row over a team of groups, if there are too few to occupy the device. */
static int64_t walk_in_teams(wk_gpu_plan *plan, const survey *work, wk_gpu_traits gpu) {
    wk_gpu_recipe *recipe = &plan->recipe;
    int64_t per_lane = (int64_t)gpu.team * recipe->chunks * recipe->width;
    int lanes =
        (int)wk_lesser(wk_round_up(wk_ceil_div(work->block, per_lane), WK_GPU_WARP), gpu.most_threads);
    recipe->team = gpu.team;
    recipe->holds_row = !work->small && work->block <= lanes * per_lane;
    plan->grid = (wk_gpu_grid){work->rows * gpu.team, lanes, 1};
    return lanes * per_lane;
}

static int64_t walk_along(wk_gpu_plan *plan, const survey *work, wk_gpu_traits gpu) {
    wk_gpu_recipe *recipe = &plan->recipe;
    recipe->width = width_within(work, work->block | work->domain.columns);
    int elements = elements_of_lane(work, recipe->width);
    int lanes =
        lanes_for(work->block, elements, work->small || work->broadcasts ? gpu.most_threads : USUAL_THREADS);
    if (gpu.extended && !work->small && work->block < (int64_t)lanes * elements)
        trim(work->block, recipe->width, &lanes, &elements);
    int rows = (int)wk_larger(USUAL_THREADS / lanes, 1);
    recipe->walk = WK_WALK_ALONG;
    recipe->chunks = elements / recipe->width;
    recipe->holds_row = work->broadcasts && work->block <= (int64_t)lanes * elements;
    recipe->most_threads = work->small || lanes > USUAL_THREADS ? gpu.most_threads : USUAL_THREADS;
    if (gpu.extended && recipe->width == 1 && !work->small) plan->whole_row = work->domain.columns;
    if (work->broadcasts && !recipe->holds_row && gpu.team > 1 && work->rows < gpu.processors)
        return walk_in_teams(plan, work, gpu);
    plan->grid = (wk_gpu_grid){wk_ceil_div(work->rows, rows), lanes, rows};
    return (int64_t)lanes * elements;
}

static int64_t walk_across(wk_gpu_plan *plan, const survey *work, wk_gpu_traits gpu) {
    wk_gpu_recipe *recipe = &plan->recipe;
    int processors = gpu.processors;
    recipe->most_threads = wk_lesser(ACROSS_THREADS, gpu.most_threads);
    int width = width_within(work, work->domain.inner), chunks = width == 1 && !work->small ? 8 : 4;
    int side_by_side = lanes_for(work->domain.inner, width, WK_GPU_WARP);
    /* Narrower groups are more groups, which saves a second stage where there are few rows. */
    bool launch_matters = work->block <= 4096 && wk_domain_count(work->domain) < LARGE_COUNT;
    while (launch_matters && side_by_side * width * work->element_size > SECTOR_BYTES &&
           work->rows < (int64_t)processors * side_by_side * width)
        side_by_side /= 2;
    bool few_groups = work->rows < (int64_t)2 * processors * side_by_side * width;
    int lanes =
        lanes_for(work->block, chunks, (few_groups ? recipe->most_threads : USUAL_THREADS) / side_by_side);
    side_by_side = (int)wk_larger(side_by_side, USUAL_THREADS / lanes);
    recipe->walk = WK_WALK_ACROSS;
    recipe->width = width;
    recipe->chunks = chunks;
    recipe->holds_row = false;
    plan->grid = (wk_gpu_grid){wk_ceil_div(work->rows / width, side_by_side), side_by_side, lanes};
    return (int64_t)lanes * chunks;
}

/* Rows are cut up if they would leave the device idle, or have a thread add up too much in a row. */
static int64_t split_of(const survey *work, int64_t groups, int64_t pace, int processors) {
    if (work->broadcasts || work->block < work->domain.columns) return 0;
    int64_t rounds = wk_ceil_div(work->block, pace), enough_groups = (int64_t)4 * processors;
    if (rounds <= (groups < enough_groups ? 8 : 128)) return 0;
    return pace * wk_lesser(wk_larger(groups * rounds / (2 * enough_groups), 2), 8);
}

static wk_gpu_access access_of(const wk_view *view, int width, uintptr_t address) {
    const wk_layout *layout = &view->layout;
    if (width == 1 || layout->rank == 0 || layout->sizes[layout->rank - 1] % width) return WK_ACCESS_APART;
    if (last_stride(layout) == 0) return WK_ACCESS_SAME;
    uint64_t misfit = address / wk_dtypes[view->dtype].size + (uint64_t)layout->offset;
    for (int dim = 0; dim < layout->rank - 1; dim++) misfit |= (uint64_t)layout->strides[dim];
    return last_stride(layout) == 1 && misfit % width == 0 ? WK_ACCESS_PACKED : WK_ACCESS_APART;
}

wk_gpu_divisor wk_gpu_divisor_of(int64_t value) {
    if (value > INT32_MAX) return (wk_gpu_divisor){.value = value};
    uint64_t power = (uint64_t)wk_gpu_power_of_two(value);
    return (wk_gpu_divisor){value, (uint32_t)(((power - value) << 32) / value + 1), __builtin_ctzll(power)};
}

/* What does not fit is only counted. */
WK_INLINE void pass(wk_gpu_plan *plan, const void *argument, size_t size) {
    if (plan->argument_bytes + size <= sizeof plan->arguments)
        memcpy(plan->arguments + plan->argument_bytes, argument, size);
    plan->argument_bytes += size;
}

static void pass_operand(wk_gpu_plan *plan, wk_gpu_step *step, const wk_view *view, bool binds) {
    const wk_layout *layout = &view->layout;
    wk_gpu_operand operand = {.offset = layout->offset, .stride = layout->rank ? layout->strides[0] : 0};
    if (step->opcode != WK_DO_INDEX && !binds) operand.start = wk_view_start(view);
    bool in_chunks = !step->per_row || plan->recipe.walk == WK_WALK_ACROSS;
    step->access = access_of(view, in_chunks ? plan->recipe.width : 1, binds ? 0 : (uintptr_t)view->memory);
    if (plan->whole_row && !step->per_row && step->opcode != WK_DO_INDEX && last_stride(layout) == 1 &&
        layout->sizes[layout->rank - 1] % plan->whole_row == 0)
        step->access = WK_ACCESS_IN_ROW;
    step->rank = wk_larger(layout->rank, 1);
    pass(plan, &operand, sizeof operand);
    for (int dim = 1; dim < layout->rank; dim++)
        pass(plan, &(wk_gpu_dim){wk_gpu_divisor_of(layout->sizes[dim]), layout->strides[dim]},
             sizeof(wk_gpu_dim));
}

static void add_step(wk_gpu_plan *plan, const wk_kernel *kernel, const wk_instruction *from, bool binds) {
    wk_gpu_step *step = &plan->recipe.steps[plan->recipe.count++];
    *step = (wk_gpu_step){.opcode = from->opcode,
                          .dtype = from->dtype,
                          .per_row = from->per_row,
                          .source_count = from->source_count};
    for (int i = 0; i < from->source_count; i++) step->sources[i] = from->sources[i];
    const wk_view *view = operand_of(kernel, from);
    if (view) {
        step->operand = from->operand;
        pass_operand(plan, step, view, binds);
    } else if (from->opcode == WK_DO_CONSTANT) {
        uint64_t bits = 0;
        wk_scalar_store(&bits, 0, wk_dtypes[from->dtype].computed_as, from->constant);
        pass(plan, &bits, sizeof bits);
    } else if (from->opcode == WK_DO_RANDOM) {
        pass(plan, &from->draw, sizeof from->draw);
    } else if (from->opcode == WK_DO_APPLY || from->opcode == WK_DO_REDUCE) {
        step->op = from->op;
    }
}

bool wk_gpu_plan_for(wk_gpu_plan *plan, const wk_kernel *kernel, wk_gpu_traits gpu) {
    const wk_program *program = kernel->arguments;
    survey work = survey_of(kernel);
    bool in_tiles = gpu.extended && suits_tiles(&work);
    plan->recipe.team = 1;
    plan->whole_row = 0;
    int64_t pace = in_tiles                 ? walk_tiles(plan, &work)
                   : !work.has_rows         ? walk_flat(plan, &work)
                   : work.domain.inner == 1 ? walk_along(plan, &work, gpu)
                                            : walk_across(plan, &work, gpu);
    plan->split = !work.has_rows ? 0 : split_of(&work, plan->grid.groups, pace, gpu.processors);
    plan->recipe.place = work.reach <= WK_GPU_MAX_NARROW_PLACE ? WK_I32 : WK_I64;
    plan->recipe.count = 0;
    plan->argument_bytes = 0;

    int64_t columns = in_tiles ? work.line : work.domain.columns, block = in_tiles ? pace : work.block;
    wk_gpu_domain domain = {in_tiles ? work.block / work.line : work.rows, columns, block,
                            wk_gpu_divisor_of(wk_ceil_div(columns, block)),
                            wk_gpu_divisor_of(work.domain.inner)};
    pass(plan, &domain, sizeof domain);
    for (int i = 0; i < program->count; i++) add_step(plan, kernel, &program->instructions[i], gpu.binds);
    return plan->argument_bytes <= sizeof plan->arguments ||
           wk_refuse(WK_ERR_UNSUPPORTED, "a kernel's operands have too many dimensions in all for a GPU");
}
