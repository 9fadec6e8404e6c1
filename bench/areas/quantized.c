/* Products with a quantized weight. The inputs are x, an [out, in] weight and its scales; the setting is the
 * codes' bits. */
#include "support/support.h"
#include "workload.h"

/* Blocks of 32 with f16 scales take as many bytes as ggml's Q8_0 and Q4_0. */
static void quantize_weight(job *j) {
    wk_quant_scheme scheme = {j->setting[0] == 8 ? WK_Q8S : WK_Q4F, WK_DIMS(32), .scale_dtype = WK_F16};
    CHECK(j->state = wk_keep(wk_quantize(j->in[1], scheme, j->in[2])));
}

static void free_weight(job *j) { wk_free(j->state); }

static wk_tensor *quantized_linear(job *j) { return wk_linear(j->in[0], j->state, wk_none()); }

static wk_tensor *unquantized_linear(job *j) { return wk_linear(j->in[0], j->in[1], wk_none()); }

WORKLOADS({"quantized_linear", quantized_linear, quantize_weight, free_weight}, STATELESS(unquantized_linear))
