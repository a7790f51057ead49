"""Converting SmolLM2 and SmolVLM from the hub's safetensors to llama.cpp's format."""

import json
import os

import numpy as np

from judgekit.models.hub import hub_files


def gguf_files(model, folder):
    """The language model's file and, if it can see, the projector's. Each is made once."""
    name = model.rpartition("/")[2]
    language = folder / f"{name}.gguf"
    vision = folder / f"{name}.mmproj.gguf" if "VLM" in name else None
    if not language.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Each file is asked for by name, because a mirror of the hub may fail to list a snapshot.
        files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
        files += ["preprocessor_config.json", "chat_template.json"] if vision else []
        source = hub_files(
            model,
            "main",
            files,
            user="The test server",
            megabytes=520 if vision else 270,
            instead="-m 'not server'",
        )[0].parent
        if vision:
            _write_projector(source, vision)
        _write_language_model(source, language)
    return language, vision


def _read(source, name):
    return json.loads((source / name).read_text(encoding="utf-8"))


def _weights(source, *, vision):
    from safetensors import deserialize

    for name, tensor in deserialize((source / "model.safetensors").read_bytes()):
        if ("vision_model" in name or "connector" in name) != vision:
            continue
        if tensor["dtype"] == "BF16":  # The top half of a float32.
            values = (np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16).view("f4")
        else:
            values = np.frombuffer(tensor["data"], {"F16": "f2", "F32": "f4"}[tensor["dtype"]])
        yield name, values.astype("f4").reshape(tensor["shape"])


def _save(writer, tensors, names, target):
    import gguf

    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, values in tensors:
        name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if values.ndim == 2 and "position" not in name:
            writer.add_tensor(name, gguf.quantize(values, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(name, values)
    unfinished = target.with_suffix(f".{os.getpid()}")
    writer.write_header_to_file(unfinished)
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def _set(writer, **values):
    for key, value in values.items():
        getattr(writer, f"add_{key}")(value)


def _write_language_model(source, target):
    import gguf

    config = _read(source, "config.json")
    config = config.get("text_config", config)
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tokenizer = _read(source, "tokenizer.json")
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text
    for special in tokenizer["added_tokens"]:
        tokens[special["id"]], kinds[special["id"]] = special["content"], gguf.TokenType.CONTROL

    writer = gguf.GGUFWriter(None, "llama")
    _set(
        writer,
        block_count=config["num_hidden_layers"],
        context_length=config["max_position_embeddings"],
        embedding_length=config["hidden_size"],
        feed_forward_length=config["intermediate_size"],
        head_count=heads["q_proj"],
        head_count_kv=heads["k_proj"],
        layer_norm_rms_eps=config["rms_norm_eps"],
        rope_dimension_count=config["hidden_size"] // heads["q_proj"],
        rope_freq_base=config["rope_theta"],
        tokenizer_model="gpt2",
        tokenizer_pre="smollm",
        token_list=tokens,
        token_types=kinds,
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    def tensors():
        for name, values in _weights(source, vision=False):
            if count := heads.get(name.split(".")[-2]):
                # llama.cpp rotates neighbouring rows of a head, where the hub pairs its halves.
                order = np.arange(len(values)).reshape(count, 2, -1).transpose(0, 2, 1).ravel()
                values = values[order]
            yield name.replace("text_model.", ""), values

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    _save(writer, tensors(), names, target)


def _write_projector(source, target):
    import gguf

    config, pixels = _read(source, "config.json"), _read(source, "preprocessor_config.json")
    vision = {"num_hidden_layers": 12, "intermediate_size": 3072} | config["vision_config"]
    writer = gguf.GGUFWriter(None, "clip")
    _set(
        writer,
        clip_has_vision_encoder=True,
        clip_projector_type="idefics3",
        vision_attention_layernorm_eps=1e-6,
        vision_block_count=vision["num_hidden_layers"],
        vision_embedding_length=vision["hidden_size"],
        vision_feed_forward_length=vision["intermediate_size"],
        vision_head_count=vision["num_attention_heads"],
        vision_image_mean=pixels["image_mean"],
        vision_image_size=vision["image_size"],
        vision_image_std=pixels["image_std"],
        vision_patch_size=vision["patch_size"],
        vision_preproc_image_size=vision["image_size"],  # A single tile, for speed.
        vision_projection_dim=config["text_config"]["hidden_size"],
        vision_projector_scale_factor=config["scale_factor"],
        vision_use_gelu=True,
    )
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.MMPROJ, vision["num_hidden_layers"])
    _save(writer, _weights(source, vision=True), names, target)
