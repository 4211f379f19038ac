"""What a fuzzer starts from: seeds that are sound, and the fixed files that its harness reads."""

import ctypes
import functools
from pathlib import Path

import numpy as np

from support import bundles, generated_text, models, tokenizer_pairs
from zynqlm.reference import selftest_image
from zynqlm_tools import image, layout
from zynqlm_tools.tokenizer import SPLITS, build_image
from zynqlm_tools.weights_image import WeightsImage

M = layout.load("messages")
PROGRAM = layout.load("program")

_PARTS = ("plan", "tokenizer", "weights", "selftest")
_CONTEXT = 40
_SMALL = {"layers": 1, "width": 32, "heads": 2, "head_size": 16, "hidden": 256}
_MODELS = (  # between them: every kind of norm, bias, position, MLP and state
    ("llama", {"ffn_down": "Q6_K", "ffn_gate": "Q5_0", "attn_q": "Q4_0"}),
    ("gpt2", {"ffn_down": "Q5_K", "attn": "Q4_1"}),
    ("qwen3", {"ffn_down": "Q4_K", "ffn": "Q5_1"}),
    ("lfm2", {"ffn": "Q4_0"}),
    ("qwen35-grouped", {"ffn": "Q4_0"}),
)
_STATE_BEATS = 2048  # room for the one layer of either
# As in targets/weights_image.c and targets/frames.c.
_WEIGHTS_START, _SELFTEST_START, _WITH_SELFTEST = 1280, 1024, 0xF0
_NOISE, _FRAME, _STREAM, _MESSAGE, _HELLO, _ACKNOWLEDGE, _PAUSE = range(7)
_WITHOUT_WAITING = 0x80


@functools.cache
def _bundle(index):
    family, types = _MODELS[index]
    shape = _SMALL | {"layers": 1 + (family in models.HYBRIDS)}
    gguf = models.tiny(family, types, context=_CONTEXT, **shape)
    folder = bundles.of(gguf, selftest=selftest_image.build)
    return {part: (folder / f"{part}.bin").read_bytes() for part in _PARTS}


def _bundle_fixtures():
    return {f"{part}.{i}": _bundle(i)[part] for i in range(len(_MODELS)) for part in _PARTS}


def _small_image(keys):
    """A real image's tables would take all the mutations, so only their first rows stay."""
    tokens = [
        "<|s|>",
        "<|e|>",
        "<think>",
        *"Hest'h12!Ġ",
        "He",
        "Ġt",
        "he",
        "Ġthe",
        "12",
        "!!",
        "<0x0A>",
    ]
    data = build_image(
        {
            **keys,
            "tokenizer.ggml.tokens": tokens,
            "tokenizer.ggml.merges": ["H e", "Ġ t", "h e", "Ġt he", "1 2", "! !"],
            "tokenizer.ggml.bos_token_id": 0,
            "tokenizer.ggml.eos_token_id": 1,
            "tokenizer.chat_template": "<|s|>{{ messages[0].content | trim }}<|e|>",
        }
    )
    header = M.ZlTokenizerHeader.from_buffer_copy(data)
    sections = [(name, kind) for name, kind in header._fields_ if kind is M.ZlSection]
    sections = [section for section in sections if getattr(header, section[0]).offset]
    starts = [getattr(header, name).offset for name, _ in sections]
    small = bytearray(ctypes.sizeof(header))
    rows = {
        "characters": M.ZlCharacterRange,
        "decompositions": M.ZlDecomposition,
        "compositions": M.ZlComposition,
    }
    for (name, _), start, end in zip(sections, starts, [*starts[1:], len(data)], strict=True):
        body, count = data[start:end], getattr(header, name).count
        if name in rows:
            count = min(count, 52 if name == "characters" else 40)
            body = body[: count * ctypes.sizeof(rows[name])]
        setattr(header, name, M.ZlSection(len(small), count))
        small += body + bytes(-len(body) % M.ZL_SECTION_ALIGNMENT)
    small[: ctypes.sizeof(header)] = bytes(header)
    return image.seal(small, M.ZL_TOKENIZER_MAGIC, header.header.version)


def _tokenizer_image():
    sentencepiece = {"tokenizer.ggml.model": "llama", "tokenizer.zynqlm.rstrip_token_ids": [0]}
    kinds = [{"tokenizer.ggml.pre": split} for split in SPLITS]
    kinds += [sentencepiece, sentencepiece | {"tokenizer.ggml.remove_extra_whitespaces": True}]
    return [_small_image(keys) for keys in kinds], {}


def _bpe():
    families = ("gpt2", "llama", "qwen3", "llama3", "tinyllama", "gemma3")
    families += tokenizer_pairs.LATER_SPLITS
    texts = generated_text.texts(seed=0, count=64)
    seeds = [
        bytes([i, 0, i % 3, 5, 5 + i % 4]) + f"{text}     ".encode() for i, text in enumerate(texts)
    ]
    return seeds, {f"split.{i}": tokenizer_pairs.pair(f).image for i, f in enumerate(families)}


def _lines():
    sessions = [
        "HELP\r\nINFO\r",
        "SET MAX_TOKENS 3\rTEXT_PROMPT Why is the sky blue?\r",
        "SET ENGINE cpu\rSET TEMPERATURE 0.7\rSET TOP_K 5\rSET TOP_P .5\rRAW_PROMPT a\r\x03",
        "SET SEED 7\rSET REPETITION_PENALTY 1.1\rSET\rSET DEFAULTS\r",
        "TOKENIZE 北京 cafe\u0301<|im_end|>\x7f\b\x1b[A\rPROMPT_IDS \t hi \n",
        "wrong\x15SELFTEST\r",
    ]
    seeds = [bytes([i]) + keys.encode() for i in range(len(_MODELS)) for keys in sessions]
    return seeds, _bundle_fixtures()


def _requests():
    def text(flags):
        words = "<|im_start|>Zoë 北"
        return bytes(M.ZlTextRequest(flags, 1)) + bytes(M.ZlRange(12, 15)) + words.encode()

    def prompt(engine, flags):
        sampling = M.ZlSampling(0.8, 5, 0.9, 1.1)
        fields = M.ZlPrompt(engine=engine, logprobs=2, stops=1, flags=flags, sampling=sampling)
        fields.max_tokens = 3
        return bytes(fields) + b"\x02he" + text(M.ZL_TEXT_ADD_BOS)

    forward = M.ZlForward(M.ZL_ENGINE_PL, 3, M.ZL_FORWARD_TRACE | M.ZL_FORWARD_LOGITS, 7, 0)
    fetch = bytes(M.ZlFetchRequest(4)) + bytes(M.ZlRange(0, 40))
    return [
        [(M.ZL_MSG_INFO, b""), (M.ZL_MSG_TEMPLATE, b""), (M.ZL_MSG_LOOPBACK, bytes(range(9)))],
        [(M.ZL_MSG_TOKENIZE, text(M.ZL_TEXT_EXPLAIN)), (M.ZL_MSG_PIECES, np.uint32([1, 300]))],
        [(M.ZL_MSG_TEXT_PROMPT, prompt(M.ZL_ENGINE_PL, M.ZL_ALL_PROMPT_FLAGS))],
        [(M.ZL_MSG_TEXT_PROMPT, prompt(M.ZL_ENGINE_CPU, 0)), (M.ZL_MSG_CANCEL, b"")],
        [(M.ZL_MSG_FORWARD, forward), (M.ZL_MSG_FETCH, fetch), (M.ZL_MSG_DESCRIPTORS, b"")],
        [(M.ZL_MSG_SELFTEST, M.ZlSelftestRequest(M.ZL_ENGINE_CPU))],
        [(M.ZL_MSG_TIME_PASS, M.ZlTimePass(M.ZL_ENGINE_CPU, positions=2, heads=1, position=3))],
        [(M.ZL_MSG_TIME_READS, M.ZlTimeReads(words=16, fetches=2))],
    ]


def _frames():
    def step(action, data=b""):
        return bytes([action, len(data)]) + data

    def request(kind, payload):
        action = _MESSAGE | (_WITHOUT_WAITING if kind == M.ZL_MSG_CANCEL else 0)
        return step(action, bytes([kind]) + bytes(payload)) + step(_ACKNOWLEDGE)

    link = layout.load("link")
    goodbye = bytes(link.ZlClose(link.ZL_FRAME_CLOSE, session=1))
    scripts = [b"".join(request(*each) for each in requests) for requests in _requests()]
    scripts += [
        step(_STREAM, bytes([M.ZL_MSG_INFO, 0])) + step(_ACKNOWLEDGE, bytes([3, 0, 0])),
        step(_NOISE, b"\xf5half\xf6") + step(_PAUSE, bytes(40)) + step(_NOISE, b"HELP\r"),
        step(_FRAME, goodbye) + step(_HELLO, b"\2"),
    ]
    start = step(_HELLO, b"\1")
    seeds = [bytes([i]) + start + script for i in range(len(_MODELS) + 1) for script in scripts]
    return seeds, _bundle_fixtures()


def _weights_image():
    def seed(index, choice):
        parts = _bundle(index)
        starts = (parts["weights"][:_WEIGHTS_START], parts["selftest"][:_SELFTEST_START])
        return bytes([choice]) + parts["plan"] + b"".join(starts)

    choices = [*range(len(_MODELS)), *range(_WITH_SELFTEST, _WITH_SELFTEST + len(_MODELS))]
    return [seed(choice % len(_MODELS), choice) for choice in choices], _bundle_fixtures()


def _descriptors():
    def seed(index, descriptors, position, more_positions=0):
        program = PROGRAM.ZlProgram(
            version=PROGRAM.ZL_PROGRAM_VERSION,
            descriptor_count=len(descriptors),
            position=position,
            top_k=5,
            token_count=600,
            weights_beats=len(_bundle(index)["weights"]) // 16,
            cache_stride=512,
            context=_CONTEXT,
            trace_beats=1024,
            more_tokens=more_positions,
            more_positions=more_positions,
            headless=more_positions // 2,
            **dict.fromkeys(["outcome", "cache", "rope", "input", "logits", "trace"], 1),
        )
        after = tuple(_STATE_BEATS * state for state in (0, 1, 1, 2))
        states = PROGRAM.ZlStates(address=1, beats=3 * _STATE_BEATS, after=after)
        return bytes([index]) + b"".join(map(bytes, [program, states, *descriptors]))

    seeds = []
    for index in range(len(_MODELS)):
        descriptors = WeightsImage(_bundle(index)["weights"]).descriptors
        seeds += [seed(index, descriptors, 0), *(seed(index, [d], 35) for d in descriptors)]
        seeds.append(seed(index, descriptors, 30, more_positions=3))
        for d in descriptors:
            d.soft_cap = 30 * (d.opcode in (PROGRAM.ZL_OP_ATTENTION, PROGRAM.ZL_OP_LM_HEAD))
        seeds.append(seed(index, descriptors, 5, more_positions=1))
    return seeds, _bundle_fixtures()


_MAKERS = {
    "bpe": _bpe,
    "descriptors": _descriptors,
    "frames": _frames,
    "lines": _lines,
    "tokenizer_image": _tokenizer_image,
    "weights_image": _weights_image,
}


def write(target, folder: Path) -> Path:
    """Writes a target's fixtures and seeds under `folder`, and returns the folder of seeds."""
    seeds, fixtures = _MAKERS[target]()
    files = {f"fixtures/{name}": data for name, data in fixtures.items()}
    files |= {f"seeds/{target}/{number:02}": data for number, data in enumerate(seeds)}
    for name in ("fixtures", f"seeds/{target}"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / "seeds" / target
