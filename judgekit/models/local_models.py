"""Every pretrained model that judgekit downloads. No other module names one."""

from pathlib import Path
from typing import NamedTuple


class LocalModel(NamedTuple):
    name: str
    """On the Hugging Face hub."""
    revision: str
    megabytes: int
    weights: str = "model.safetensors"

    def files(self, *, user: str, instead: str) -> tuple[Path, Path]:
        """Its tokenizer and its weights, downloaded if need be. `hub_files` has the keywords."""
        from judgekit.models.hub import hub_files

        tokenizer, weights = hub_files(
            self.name,
            self.revision,
            ["tokenizer.json", self.weights],
            user=user,
            megabytes=self.megabytes,
            instead=instead,
        )
        return tokenizer, weights


ENGLISH_ENTAILMENT = LocalModel(
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "6f5cf0a2b59cabb106aca4c287eed12e357e90eb", 380
)
MULTILINGUAL_ENTAILMENT = LocalModel(
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "b5113eb38ab63efdd7f280f8c144ea8b13f978ce",
    574,
)
TEXT_EMBEDDER = LocalModel(
    "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", 91, "onnx/model.onnx"
)
PICTURE_EMBEDDER = LocalModel(
    "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 815
)
