"""Eq. 1-3 written plainly, to compare the patch with."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from prompt_atelier.attention.consistent import sample_tokens


class Plain:
    def __init__(self, rate, references, start, seed, sources):
        self.rate, self.references, self.start = rate, references, start
        self.seed, self.sources = seed, sources

    def borrowed(self, options, panel, panels, tokens):
        """Each lender, with the tokens that it lends."""
        schedule = options["sample_sigmas"]
        step = int((schedule - options["sigmas"][0]).abs().argmin())
        lenders = self.sources[panel] if self.sources else range(self.references or panels)
        is_active = step >= int(self.start * (len(schedule) - 1))
        return [
            (lender, sample_tokens(self.seed, step, lender, tokens, self.rate))
            for lender in lenders
            if lender != panel and is_active
        ]


def equation_1(q, k, v):
    return ((q @ k.transpose(1, 2) / q.shape[-1] ** 0.5).softmax(-1) @ v).transpose(0, 1).flatten(1)


def by_head(tokens, heads):
    return tokens.view(len(tokens), heads, -1).transpose(0, 1)


def patch_unet(patched, plain):
    """Each image on its own: sample, join, and only then project, as the paper writes it."""

    def forward_of(layer):
        def forward(x, context=None, value=None, mask=None, transformer_options=None):
            panels, outputs = len(x) // len(transformer_options["cond_or_uncond"]), []
            for images in x.split(panels):
                for i, own in enumerate(images):
                    s = plain.borrowed(transformer_options, i, panels, len(own))
                    p = torch.cat([own, *(images[j][rows] for j, rows in s)])
                    projected = layer.to_q(own), layer.to_k(p), layer.to_v(p)
                    outputs.append(equation_1(*(by_head(t, layer.heads) for t in projected)))
            return layer.to_out(torch.stack(outputs))

        return forward

    for name, layer in patched.model.named_modules():
        if ".output_blocks." in name and name.endswith(".attn1"):
            patched.add_object_patch(f"{name}.forward", forward_of(layer))


def patch_transformer(patched, plain):
    """Each image in a call of its own, with its prompt unpadded. The calls meet in each layer."""
    model = patched.model.diffusion_model
    embedder = getattr(model, "pe_embedder", getattr(model, "rope_embedder", None))
    refiners = 2 * len(getattr(model, "noise_refiner", ()))
    multiple = getattr(model, "pad_tokens_multiple", 1)

    def turned(keys, ids):
        return torch.einsum(
            "tdij,htdj->htdi", embedder.forward(ids[None])[0, 0], keys.unflatten(-1, (-1, 2))
        ).flatten(-2)

    def wrapper(apply_model, call):
        x, conds = call["input"], call["c"]
        options, columns = conds["transformer_options"], x.shape[-1] // 2
        panels, count = len(x) // len(call["cond_or_uncond"]), columns * (x.shape[-2] // 2)
        meeting, shown, ids = threading.Barrier(len(x), timeout=60), {}, {}

        @torch.inference_mode()
        def alone(row):
            own = {k: v[row : row + 1] if torch.is_tensor(v) else v for k, v in conds.items()}
            own["c_crossattn"] = text = own["c_crossattn"][:, own["c_crossattn"][0].any(-1)]
            first, calls = text.shape[1] + -text.shape[1] % multiple, []

            def attention(func, q, k, v, *rest, **named):
                heads = rest[0] if rest else named["heads"]
                q, k, v = (
                    t[0] if named.get("skip_reshape") else by_head(t[0], heads) for t in (q, k, v)
                )
                calls.append(1)
                if len(calls) > refiners and k.shape[1] > count:
                    image = slice(first, first + count)
                    places = embedder and torch.cat(ids[threading.get_ident()], 1)[0, image]
                    shown[row] = k[:, image], v[:, image], places
                    meeting.wait()
                    for lender, rows in plain.borrowed(options, row % panels, panels, count):
                        keys, values, theirs = shown[row - row % panels + lender]
                        if embedder:
                            beside = places + torch.tensor([0, 0, columns])
                            keys = turned(turned(keys, -theirs), beside)
                        k, v = torch.cat([k, keys[:, rows]], 1), torch.cat([v, values[:, rows]], 1)
                    meeting.wait()
                return equation_1(q, k, v)[None]

            own["transformer_options"] = {**options, "optimized_attention_override": attention}
            return apply_model(x[row : row + 1], call["timestep"][row : row + 1], **own)

        def note(module, inputs):
            ids.setdefault(threading.get_ident(), []).append(inputs[0].float())

        with (
            (embedder or model).register_forward_pre_hook(note),
            ThreadPoolExecutor(len(x)) as pool,
        ):
            return torch.cat(list(pool.map(alone, range(len(x)))))

    def without_our_guard(sample, *arguments, **named):
        for entry in sample.class_obj.conds["positive"]:
            entry["model_conds"] = {}
        return sample(*arguments, **named)

    patched.set_model_unet_function_wrapper(wrapper)
    patched.add_wrapper("outer_sample", without_our_guard)
