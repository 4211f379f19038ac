"""transformers as an oracle: what it computes, under the names of the golden's stages.

torch is imported late, because that takes seconds.
"""

import sys
from unittest import mock


def load(folder):
    import torch
    from transformers import AutoModelForCausalLM

    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"]
    return model.requires_grad_(False)


def logits_of(model, ids):
    import torch

    return model(torch.tensor([ids])).logits[0].numpy()


class _Calls:
    """What each module of a model was last given, and what it made."""

    def __init__(self, model):
        self.inputs, self.outputs, self.angles = {}, {}, {}
        for name, module in model.base_model.named_modules():

            def keep(_module, given, named, made, name=name):
                self.angles[name] = named.get("position_embeddings")
                self.inputs[name], self.outputs[name] = given[0] if given else None, made

            module.register_forward_hook(keep, with_kwargs=True)

    def within(self, prefix):
        """The inputs and outputs of a module's parts."""
        return (
            {
                name.removeprefix(f"{prefix}."): x
                for name, x in kept.items()
                if name.startswith(f"{prefix}.")
            }
            for kept in (self.inputs, self.outputs)
        )


def stages_of(model, ids):
    """Q and K have transformers' own order of rows, but DeltaNet's heads have a GGUF's."""
    import torch

    calls, code = _Calls(model), sys.modules[type(model).__module__]
    name = "torch_chunk_gated_delta_rule"
    with mock.patch.object(code, name, wraps=getattr(code, name, None), create=True) as rule:
        result = model(torch.tensor([ids]), output_hidden_states=True)
    found = {"embedding": result.hidden_states[0], "final_norm": result.hidden_states[-1]}
    found["logits"] = result.logits

    is_gpt2 = model.config.model_type == "gpt2"
    rule_calls = iter(rule.call_args_list)
    for number, module in enumerate(model.base_model.h if is_gpt2 else model.base_model.layers):
        at = f"h.{number}" if is_gpt2 else f"layers.{number}"
        if is_gpt2:
            layer = _gpt2_layer(*calls.within(at))
        elif hasattr(module, "conv"):
            layer = _convolution(module.conv, *calls.within(f"{at}.conv"))
        elif hasattr(module, "linear_attn"):
            layer = _delta_net(
                module.linear_attn, next(rule_calls), *calls.within(f"{at}.linear_attn")
            )
        else:
            name = f"{at}.self_attn"
            layer = _attention(code, module.self_attn, calls.angles[name], *calls.within(name))
            layer["attn_weights"] = calls.outputs[name][1].transpose(1, 2)
        if not is_gpt2:
            layer |= _around_attention(model.config, layer["attn_out"], *calls.within(at))
        layer["output"] = calls.outputs[at]
        found |= {f"layer.{number}.{name}": value for name, value in layer.items()}
    return {name: value[0].numpy() for name, value in found.items()}


def _any_of(found, *names):
    return next(found[name] for name in names if name in found)


def _gpt2_layer(inputs, outputs):
    q, k, v = outputs["attn.c_attn"].chunk(3, dim=-1)
    layer = {"attn_norm": outputs["ln_1"], "q": q, "k": k, "v": v, "q_rope": q, "k_rope": k}
    layer |= {"attn_weights": outputs["attn"][1].transpose(1, 2)}
    layer |= {"context": inputs["attn.c_proj"], "attn_out": outputs["attn.c_proj"]}
    layer |= {"residual": inputs["ln_2"], "mlp_norm": outputs["ln_2"], "up": outputs["mlp.c_fc"]}
    return layer | {"mid": inputs["mlp.c_proj"], "down": outputs["mlp.c_proj"]}


def _attention(code, module, angles, inputs, outputs):
    import torch

    size, layer = module.head_dim, {}
    if "qkv_proj" in outputs:
        keys = module.config.num_key_value_heads * size
        fused = outputs["qkv_proj"]
        q, k, v = fused.split([fused.shape[-1] - 2 * keys, keys, keys], dim=-1)
    else:
        q, k, v = (outputs[f"{part}_proj"] for part in "qkv")
    if module.config.model_type == "qwen3_5_text":
        q, layer["attn_gate"] = (x.flatten(2) for x in q.unflatten(2, (-1, 2 * size)).chunk(2, -1))
    heads = [
        outputs.get(f"{part}_norm", outputs.get(f"{part}_layernorm", x))
        for part, x in (("q", q), ("k", k))
    ]
    if module.config.model_type == "gemma3_text":  # which puts the heads first
        heads = [x.transpose(1, 2) for x in heads]
    heads = [x.reshape(1, q.shape[1], -1, size) for x in heads]
    cos, sin = angles
    if not getattr(module, "use_rope", True):
        cos, sin = torch.ones_like(cos), torch.zeros_like(sin)
    turned = code.apply_rotary_pos_emb(*heads, cos, sin, unsqueeze_dim=2)
    layer |= {
        "q": q,
        "k": k,
        "v": v,
        "q_rope": turned[0].flatten(2),
        "k_rope": turned[1].flatten(2),
    }
    out = "o_proj" if "o_proj" in outputs else "out_proj"
    return layer | {"context": inputs[out], "attn_out": outputs[out]}


def _convolution(module, inputs, outputs):
    b, c, x = outputs["in_proj"].chunk(3, dim=-1)
    convolved = module.conv((b * x).transpose(1, 2))[..., : x.shape[1]].transpose(1, 2)
    layer = {"conv_in": b * x, "conv_out": convolved, "attn_gate": c}
    return layer | {"context": inputs["out_proj"], "attn_out": outputs["out_proj"]}


def _delta_net(module, call, inputs, outputs):
    import torch

    tokens = inputs["out_proj"].shape[1]

    def tiled(x):
        groups = x.reshape(
            1, tokens, module.num_k_heads, module.num_v_heads // module.num_k_heads, -1
        )
        return groups.transpose(2, 3).flatten(2)

    def with_tiled_values(x):
        return torch.cat([x[..., : -module.value_dim], tiled(x[..., -module.value_dim :])], dim=-1)

    q, k, v = call.args[:3]
    if q.shape[2] != module.num_k_heads:  # some releases repeat the key heads before the call
        q, k = (x[:, :, :: module.num_v_heads // module.num_k_heads] for x in (q, k))
    return {
        "conv_in": with_tiled_values(outputs["in_proj_qkv"]),
        "conv_out": with_tiled_values(torch.cat([x.flatten(2) for x in (q, k, v)], dim=-1)),
        "beta": tiled(call.kwargs["beta"]),
        "decay": tiled(call.kwargs["g"].exp()),
        "recalled": tiled(inputs["norm"]),
        "attn_gate": tiled(outputs["in_proj_z"]),
        "context": tiled(inputs["out_proj"]),
        "attn_out": outputs["out_proj"],
    }


def _around_attention(config, attn_out, inputs, outputs):
    """A layer's norms and its MLP."""
    norms = ("pre_feedforward_layernorm", "post_attention_layernorm", "ffn_norm")
    layer = {"attn_norm": _any_of(outputs, "input_layernorm", "operator_norm")}
    layer |= {"residual": _any_of(inputs, *norms), "mlp_norm": _any_of(outputs, *norms)}
    if "mlp.gate_up_proj" in outputs:
        layer["gate"], layer["up"] = outputs["mlp.gate_up_proj"].chunk(2, dim=-1)
    else:
        layer["gate"] = _any_of(outputs, "mlp.gate_proj", "feed_forward.w1")
        layer["up"] = _any_of(outputs, "mlp.up_proj", "feed_forward.w3")
    layer["mid"] = _any_of(inputs, "mlp.down_proj", "feed_forward.w2")
    down = _any_of(outputs, "post_feedforward_layernorm", "mlp.down_proj", "feed_forward.w2")
    if "post_feedforward_layernorm" in outputs:
        attn_out = outputs["post_attention_layernorm"]
    gain = getattr(config, "residual_multiplier", 1)
    return layer | {"attn_out": gain * attn_out, "down": gain * down}
