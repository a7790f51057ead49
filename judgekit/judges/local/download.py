"""Finds the entailment model on disk, or downloads it once."""

import os
import sys
from pathlib import Path

from judgekit.errors import UsageError

MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
REVISION = "6f5cf0a2b59cabb106aca4c287eed12e357e90eb"
_FILES = ("tokenizer.json", "model.safetensors")


def model_folder() -> Path:
    """The model's folder in the Hugging Face cache. If it is there, no request is made."""
    # The library reads this as it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    cached = [try_to_load_from_cache(MODEL, name, revision=REVISION) for name in _FILES]
    paths = [path for path in cached if isinstance(path, str)]
    return Path((paths if len(paths) == len(_FILES) else _download())[0]).parent


def _download() -> list[str]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # One request with no retries, so that a machine with no network hears of it at once.
        get_hf_file_metadata(hf_hub_url(MODEL, _FILES[0], revision=REVISION), timeout=10)
        print(f"Downloading the local judge's model, once (380 MB): {MODEL}", file=sys.stderr)
        return [hf_hub_download(MODEL, name, revision=REVISION) for name in _FILES]
    except Exception as error:  # The types differ between the hub's HTTP libraries.
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise UsageError(
            f"The local judge needs the model {MODEL} (380 MB), which is not on this machine and "
            f"could not be downloaded: {cause}. Check the network and the disk, or use "
            "--judge lexical, which needs no download."
        ) from error
