// The kernels. A descriptor names one, and it does that step of the model for every position of the
// pass. Each is called from one place, so each is built once, with pipelines of its own.
//
// All use the same names. `run` is the program, with its positions from run.first up to run.end.
// `d` is the descriptor, `s` has the tensors and `w` the model's small vectors (state.hpp). The
// three streams lead to the weight engine (engine.hpp). `p` is a position of the pass: taking it
// % MAX_PASS changes nothing, and tells the compiler that it has two bits.
#pragma once

#include "hls/sequencer/state.hpp"

namespace zl {

// x = the token's row of the table
void embed(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s);

// h = norm(x), which most kernels start from. One in each of them would not fit the part.
void normalize(Run &run, const ZlDescriptor &d, State &s, const Parameters &w);

// q, k, v = W h. RoPE turns q and k, and k and v go into the KV cache.
void qkv_rope(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
              JobStream &job, ActivationStream &activation, ResultStream &result);

// y = softmax(q K' / sqrt(head size)) V
void attention(Run &run, const ZlDescriptor &d, State &s, JobStream &job,
               ActivationStream &activation, ResultStream &result);

// y = conv((W h) * (W h)), in LFM2
void short_conv(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
                JobStream &job, ActivationStream &activation, ResultStream &result);

// y = q S, after the delta rule has taught S this position's k and v, in Qwen3.5
void delta_net(MemoryPort memory, Run &run, const ZlDescriptor &d, State &s, const Parameters &w,
               JobStream &job, ActivationStream &activation, ResultStream &result);

// x += W (gate * y), after any of those three
void gated_output(Run &run, const ZlDescriptor &d, State &s, const Parameters &w, JobStream &job,
                  ActivationStream &activation, ResultStream &result);

// x += W SwiGLU(h)
void mlp(Run &run, const ZlDescriptor &d, State &s, const Parameters &w, JobStream &job,
         ActivationStream &activation, ResultStream &result);

// x += norm(out), in a model where attention and the MLP leave that to it
void post_norm(Run &run, const ZlDescriptor &d, State &s, const Parameters &w);

// The top k of W h, a page of the vocabulary at a time. The last page writes the outcome.
void lm_head_topk(MemoryPort memory, Run &run, const ZlDescriptor &d, bool is_last_page, State &s,
                  JobStream &job, ActivationStream &activation, ResultStream &result);

} // namespace zl
