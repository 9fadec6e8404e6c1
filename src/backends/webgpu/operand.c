/* A binding is an array of cells, each of which holds one or more elements. Since a narrow element shares its
 * cell with those of other threads, it is written with atomics, which touch only its own bits. */
#include "backends/webgpu/operand.h"

#include <stdio.h>

typedef struct {
    const char *type, *load, *store;
} cell_kind;

static const cell_kind word = {"u32", "return vec4($cell);", "$cell = words.x;"},
                       pair = {"vec2<u32>", "return $cell.xyxy;", "$cell = words.xy;"},
                       quad = {"vec4<u32>", "return $cell;", "$cell = words;"},
                       long_word = {"u64", "return vec4($cell);", "$cell = words.x;"},
                       shared_word = {"atomic<u32>", "return vec4(atomicLoad(&$cell));",
                                      "atomicAnd(&$cell, ~mask); atomicOr(&$cell, words.x);"};

static const char reading[] = "fn read_$name(at: i32) -> array<$computed, $unit> {\n"
                              "    let words = load_$owner(u32(at) / $held);\n"
                              "    var values: array<$computed, $unit>;\n"
                              "    EACH(k, $unit) {\n"
                              "        let shift = (u32(at) % ($held / $unit) + k) * $width % 32;\n"
                              "        values[k] = widen_$dtype(words[k * $width / 32] >> shift);\n"
                              "    }\n"
                              "    return values;\n"
                              "}\n"
                              "fn get_$name(at: i32) -> $computed { return read_$name(at)[0]; }\n";

static const char writing[] =
    "fn write_$name(at: i32, values: array<$computed, $unit>) {\n"
    "    let shift = u32(at) % ($held / $unit) * $width;\n"
    "    var words: vec4<$bits>;\n"
    "    EACH(k, $unit) { words[k * $width / 32] |= narrow_$dtype(values[k]) << (shift + k * $width % 32); "
    "}\n"
    "    store_$owner(u32(at) / $held, words, ((1u << ($width % 32)) - 1) << shift);\n"
    "}\n"
    "fn put_$name(at: i32, value: $computed) { var values: array<$computed, $unit>; values[0] = value; "
    "write_$name(at, values); }\n";

static const cell_kind *kind_of(const wk_webgpu_operand *operand) {
    int size = wk_dtypes[operand->dtype].size, bytes = size * operand->unit;
    if (size == 8) return &long_word;
    return bytes == 16 ? &quad : bytes == 8 ? &pair : bytes < 4 && operand->written ? &shared_word : &word;
}

static int cell_bytes(const wk_webgpu_operand *operand) {
    return (int)wk_larger((int64_t)wk_dtypes[operand->dtype].size * operand->unit, 4);
}

/* Writes the body of a function that does `action` with the cell, in whichever window holds it. */
static void write_access(wk_source *source, const wk_webgpu_operand *operand, int cells, const char *action) {
    for (int window = 0; window < operand->windows; window++) {
        char cell[sizeof operand->name + 32];
        snprintf(cell, sizeof cell, "%s_%d[cell - %du]", operand->name, window, window * cells);
        const wk_blank blanks[] = {
            {"cell", .text = cell}, {"window", .number = window}, {"cells", .number = cells}, {0}};
        wk_source_write(source, window + 1 < operand->windows ? "if cell / $cells == $window { " : "{ ",
                        blanks);
        wk_source_write(source, action, blanks);
        wk_source_write(source, window + 1 < operand->windows ? " } else " : " }\n}\n", NULL);
    }
}

static void declare(wk_source *source, const wk_webgpu_operand *operand, const wk_webgpu_operand *owner,
                    int first_binding, size_t window_bytes) {
    const wk_dtype_traits *traits = &wk_dtypes[operand->dtype];
    const cell_kind *kind = kind_of(operand);
    wk_blank blanks[] = {{"window", .number = 0},
                         {"binding", .number = first_binding},
                         {"name", .text = operand->name},
                         {"owner", .text = owner->name},
                         {"type", .text = kind->type},
                         {"dtype", .text = traits->name},
                         {"computed", .text = wk_dtypes[traits->computed_as].name},
                         {"bits", .text = traits->size == 8 ? "u64" : "u32"},
                         {"width", .number = 8 * traits->size},
                         {"unit", .number = operand->unit},
                         {"held", .number = cell_bytes(operand) / traits->size},
                         {0}};
    wk_source_write(source, operand->written ? writing : "", blanks);
    wk_source_write(source, reading, blanks);
    if (operand != owner) return;
    for (; blanks[0].number < operand->windows; blanks[0].number++, blanks[1].number++)
        wk_source_write(
            source, "@group(0) @binding($binding) var<storage, read_write> $name_$window: array<$type>;\n",
            blanks);
    int cells = (int)(window_bytes / cell_bytes(operand));
    wk_source_write(source, "fn load_$name(cell: u32) -> vec4<$bits> {\n    ", blanks);
    write_access(source, operand, cells, kind->load);
    if (!operand->written) return;
    wk_source_write(source, "fn store_$name(cell: u32, words: vec4<$bits>, mask: u32) {\n    ", blanks);
    write_access(source, operand, cells, kind->store);
}

void wk_webgpu_declare(wk_source *source, const wk_webgpu_operand *operands, int count, size_t window_bytes) {
    for (int i = 0, binding = 1; i < count; binding += operands[i++].windows)
        declare(source, &operands[i], &operands[operands[i].twin ? operands[i].twin - 1 : i], binding,
                window_bytes);
}
