"""Changed copies of a GGUF, read and written by the gguf package rather than by our own code."""

import functools
import itertools

import gguf
import numpy as np


@functools.cache
def contents(path):
    """{key: (value, types)} and {name: (data, type)}. Don't change them."""
    reader = gguf.GGUFReader(path)
    keys = {
        key: (field.contents(), field.types)
        for key, field in reader.fields.items()
        if not key.startswith("GGUF.")
    }
    return keys, {tensor.name: (tensor.data, tensor.tensor_type) for tensor in reader.tensors}


def edited(source, target, keys=None, tensors=None, alignment=None, **writer_options):
    """A copy with new values for `keys`, and `tensors` as float32 arrays, (data, type), or
    functions that change the old data in place. None removes either.
    """
    old_keys, old_tensors = contents(source)
    keys, tensors = keys or {}, tensors or {}
    writer = gguf.GGUFWriter(target, "replaced below", **writer_options)
    del writer.kv_data[0]["general.architecture"]
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, (value, types) in old_keys.items():
        if key not in keys:
            writer.add_key_value(key, value, *types)
    for key, value in keys.items():
        if value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))

    for name, new in (old_tensors | tensors).items():
        if callable(new):
            data, kind = old_tensors[name]
            new(data := np.array(data))
            writer.add_tensor(name, data, raw_dtype=kind)
        elif isinstance(new, tuple):
            writer.add_tensor(name, np.array(new[0]), raw_dtype=new[1])
        elif new is not None:
            writer.add_tensor(name, np.asarray(new, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def poison_scale(data):
    """Makes the last row's first f16 a NaN: a scale in every block type but Q6_K."""
    data.view(np.uint16)[-1, 0] = 0x7E00


def as_newer_llama_cpp(source, target):
    """A Qwen3.5 as llama.cpp's converter now writes it: DeltaNet's matrices are fused in pairs,
    which must have one type, and the last block is the multi-token head. Others are only copied."""
    keys, old = contents(source)
    if "qwen35.block_count" not in keys:
        return edited(source, target)
    recurrent, tensors = keys["qwen35.attention.recurrent_layers"][0], {}
    pairs = {
        "attn_qkv_gate": ("attn_qkv", "attn_gate"),
        "ssm_beta_alpha": ("ssm_beta", "ssm_alpha"),
    }
    for layer, (fused, parts) in itertools.product(np.flatnonzero(recurrent), pairs.items()):
        names = [f"blk.{layer}.{part}.weight" for part in parts]
        [kind] = {old[name][1] for name in names}
        tensors[f"blk.{layer}.{fused}.weight"] = np.concatenate([old[n][0] for n in names]), kind
        tensors |= dict.fromkeys(names)

    like, head = f"blk.{recurrent.index(False)}.", f"blk.{len(recurrent)}."
    tensors |= {name.replace(like, head): old[name] for name in old if name.startswith(like)}
    width = keys["qwen35.embedding_length"][0]
    tensors[f"{head}nextn.eh_proj.weight"] = np.ones((width, 2 * width))
    for norm in ("enorm", "hnorm", "shared_head_norm"):
        tensors[f"{head}nextn.{norm}.weight"] = np.ones(width)
    changed = {
        "qwen35.block_count": len(recurrent) + 1,
        "qwen35.nextn_predict_layers": 1,
        "qwen35.attention.recurrent_layers": [*recurrent, False],
    }
    return edited(source, target, changed, tensors)
