"""The faults. Each replaces a piece of one line, which must occur once in its file."""

from pathlib import Path
from typing import NamedTuple

from zynqlm_tools.errors import ZynqlmError


class Fault(NamedTuple):
    name: str
    likely: str  # cases whose names begin so are tried first, and then all the others
    file: str
    right: str
    wrong: str

    def applied_to(self, root: Path) -> str:
        text = (root / self.file).read_text(encoding="utf-8")
        if text.count(self.right) != 1:
            raise ZynqlmError(
                f"the mutant '{self.name}' needs `{self.right}` once in {self.file}, and finds it "
                f"{text.count(self.right)} times. Bring tests/mutants/faults.py up to date."
            )
        return text.replace(self.right, self.wrong)


_FORMAT = "hls/common/block_format.hpp"
_DECODER = "hls/engine/decoder.hpp"
_MULTIPLY = "hls/engine/multiply.cpp"
_ENGINE = "hls/engine/weight_engine.cpp"
_MIX = "hls/engine/mix.cpp"
_NORM = "hls/sequencer/norm.hpp"
_PROJECT = "hls/sequencer/project.hpp"
_QKV = "hls/sequencer/qkv_rope.cpp"
_HEADS = "hls/sequencer/heads.hpp"
_CACHE = "hls/sequencer/kv_cache.hpp"
_ATTENTION = "hls/sequencer/attention.cpp"
_MLP = "hls/sequencer/mlp.cpp"
_TOP_K = "hls/sequencer/lm_head_topk.cpp"
_CONVOLUTION = "hls/sequencer/convolution.hpp"
_DELTA_NET = "hls/sequencer/delta_net.cpp"
_OUTPUT = "hls/sequencer/gated_output.cpp"
_FETCHES = "hls/sequencer/fetches.cpp"

# fmt: off
FAULTS = [
    Fault("swapped nibble", "engine", _DECODER,
          "| (nibbles.byte[j] & 15)", "| (nibbles.byte[j] >> 4)"),
    Fault("lost high bit", "engine/Q5_0", _DECODER,
          "(bits << 4 & MASK)", "(bits << 4 & MASK & 0xEF)"),
    Fault("unsigned Q6_K scale", "engine/Q6_K", _MULTIPLY,
          "* held.multiplier[lane][",
          "* reinterpret_cast<const uint8_t *>(held.multiplier[lane])["),
    Fault("K minimum added", "engine/Q4_K", _FORMAT,
          "-six_bits : six_bits", "six_bits : six_bits"),
    Fault("hidden bit on a subnormal scale", "engine/Q4_0-sub", _FORMAT,
          "(scale_field(f16) != 0 ? 1024 : 0)", "1024"),
    Fault("guard bits lost", "engine", _MULTIPLY,
          "so_far[lane] = total.lane[lane]", "so_far[lane] = total.lane[lane] &= ~15"),
    Fault("shift wraps at 64", "engine", _MULTIPLY,
          "lesser<uint32_t>(scale.below_top + drop, ZL_MAX_SHIFT)",
          "((scale.below_top + drop) & ZL_MAX_SHIFT)"),
    Fault("block sum never cleared", "engine/Q4_1", _ENGINE,
          "(n % BLOCK_PARTS == 0 ? 0 : block.sum)", "block.sum"),
    Fault("one result too many", "engine", _ENGINE,
          "QUAD < job.rows", "QUAD <= job.rows"),
    Fault("two ports crossed", "engine", _ENGINE,
          "port * command.stride", "(port ^ 1) * command.stride"),
    Fault("activations truncated, not rounded", "engine", "hls/sequencer/numeric.hpp",
          "(halves & 1) != 0 &&", "(halves & 0) != 0 &&"),
    Fault("dropped residual", "mlp", _PROJECT,
          "s.x[i][p] += out", "s.x[i][p] = out"),
    Fault("bias repeats after 256 rows", "mlp/separate", _MLP,
          "done + at.row())", "done + at.row() % 256)"),
    Fault("no epsilon in the norm", "mlp", _NORM,
          "mean + epsilon", "mean + 1e-30F"),
    Fault("no epsilon in a head's norm", "qkv_rope/large-epsilon", _NORM,
          "second_norm, d.epsilon,", "second_norm, 1e-30F,"),
    Fault("layer norm keeps its mean", "mlp/gelu", _NORM,
          "own - mean : own", "own : own"),
    Fault("the other RoPE pairing", "qkv_rope", _QKV,
          "b = qk[2 * pair + 1][p]", "b = qk[(2 * pair + 1) ^ 2][p]"),
    Fault("RoPE turns backwards", "qkv_rope", _QKV,
          "sin = w.angles", "sin = -w.angles"),
    Fault("Q's head norm for K", "qkv_rope/head", _QKV,
          "head < d.heads ? 0 : d.head_size", "0"),
    Fault("balance left out", "attention/balanced", _HEADS,
          "d.balance != 0 ? qk_values / QUAD : 0", "0"),
    Fault("cache position off by one", "qkv_rope", _CACHE,
          "zl_cache_row(d.head_size, position)", "zl_cache_row(d.head_size, position + 1)"),
    Fault("neighbours' exponents lost", "qkv_rope", _CACHE,
          "get_u16(before, j)", "0"),
    Fault("cache padding not zero", "qkv_rope", _HEADS,
          "return 0; // padding", "return 1;"),
    Fault("attention position off by one", "attention", _ATTENTION,
          "t <= query.last_seen", "t < query.last_seen + (query.last_seen == 0)"),
    Fault("a position sees the next of its pass", "attention/pass", _ATTENTION,
          "t <= query.last_seen", "t <= query.last_seen + 1"),
    Fault("window a position too long", "attention/window", _ATTENTION,
          "t >= query.first_seen", "t + 1 >= query.first_seen"),
    Fault("wrong KV head", "attention", _FETCHES,
          "zl_cache_head(&program, &d, round.kv_head)", "zl_cache_head(&program, &d, 0)"),
    Fault("scores scaled by the padded head size", "attention", _ATTENTION,
          "static_cast<float>(d.head_size)", "static_cast<float>(padded_quads(d) * QUAD)"),
    Fault("V's exponent for K", "attention", _ATTENTION,
          "query.unit + key_unit", "query.unit + value_unit"),
    Fault("softmax never rescales", "attention/rising", _MIX,
          "(state.denominator >> down)", "(state.denominator >> (first ? down : 0))"),
    Fault("softmax weights cut to 16 bits", "attention", _MIX,
          "(weighed.weight);", "(weighed.weight & ~511);"),
    Fault("gate and up swapped", "mlp", _MLP,
          "(d, gated ? gate : up) * (gated ? up :", "(d, up) * (gated ? gate :"),
    Fault("gated GELU runs as SiLU", "mlp/paired-gelu", _MLP,
          "has_flag(d, ZL_FLAG_GELU)", "has_flag(d, ZL_FLAG_GELU) && !has_flag(d, ZL_FLAG_GATED)"),
    Fault("GELU's constant cut to four digits", "mlp/gelu", _MLP,
          "0.044715F * GELU_LINEAR", "0.04471F * GELU_LINEAR"),
    Fault("reversed tie", "lm_head_topk/ties", _TOP_K,
          "candidate.key > holder.key", "candidate.key >= holder.key"),
    Fault("padding row emitted", "lm_head_topk/padding", _TOP_K,
          "token < run.program.token_count", "token <= run.program.token_count"),
    Fault("page runs one row over", "lm_head_topk/uneven", _TOP_K,
          "token - d.first_row < d.row_count", "token - d.first_row <= d.row_count"),
    Fault("only the last logit must be finite", "malformed/infinite-logit", _TOP_K,
          "finite = finite &&", "finite ="),
    Fault("sum of exponentials kept from the last start", "lm_head_topk", _TOP_K,
          "sum_exp[p].clear();", ""),
    Fault("convolution's inputs don't move down", "short_conv", _CONVOLUTION,
          "first + row - quads", "first + row - (is_own ? quads : 0)"),
    Fault("every position of a pass starts from its first state", "delta_net/pass", _DELTA_NET,
          "run.state_before(p)", "run.state_before(0)"),
    Fault("delta rule reads the state before its decay", "delta_net", _DELTA_NET,
          "minus_k * kept", "minus_k * float_of(get_u32(beat, j))"),
    Fault("softplus's series cut short", "delta_net", _DELTA_NET,
          "1.0F / 9, 1.0F / 7", "0.0F, 1.0F / 7"),
    Fault("attention's gate is SiLU", "attention/gate", _OUTPUT,
          "after_attention ? 1.0F : gate", "gate"),
    Fault("scores not capped", "attention/soft-cap", _ATTENTION,
          "capped(dot * scale_log2_e)", "dot * scale_log2_e"),
    Fault("a cap hides an infinite logit", "malformed", _TOP_K,
          "is_finite(row)", "is_finite(logit)"),
    Fault("learned position off by one", "embed/learned", "hls/sequencer/embed.cpp",
          "(run.program.position + p)", "(run.program.position + p - 1)"),
    Fault("fetches not drained after an error", "malformed/bad-shape", _FETCHES,
          "while (run.jobs != run.fetches) {", "if (run.jobs != run.fetches) {"),
    Fault("k above 64 accepted", "malformed/bad-program", "layout/program_check.h",
          " || p->top_k > ZL_MAX_TOP_K", ""),
]
# fmt: on
