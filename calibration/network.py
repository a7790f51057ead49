"""DeBERTa-v3 in torch, frozen, with the low-rank adapter and the output layer that are trained."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from judgekit.judges.local.model import OUTPUTS, RELATIONS
from judgekit.judges.local.positions import HEADS, position_rows

RANK = 16
LAYERS = 12
ADAPTED_LAYERS = range(4, LAYERS)
ADAPTED_PARTS = (
    *("attention.self.query_proj", "attention.self.value_proj"),
    *("intermediate.dense", "output.dense"),
)
# A new output starts as a copy of the nearest old one, given the hypothesis that it is asked with.
_STARTS_AS = {"answered": "neutral", "fact": "neutral", "no claim": "neutral"}
_STARTS_AS |= {name: name for name in RELATIONS}


class Network(nn.Module):
    def __init__(self, folder: Path, precision: torch.dtype) -> None:
        super().__init__()
        self.frozen = {
            k: v.to(precision) for k, v in load_file(folder / "model.safetensors").items()
        }
        self.names = [
            f"deberta.encoder.layer.{n}.{p}" for n in ADAPTED_LAYERS for p in ADAPTED_PARTS
        ]
        shapes = [self.frozen[f"{name}.weight"].shape for name in self.names]
        self.down = nn.ParameterList(torch.randn(RANK, width) / width**0.5 for _, width in shapes)
        self.up = nn.ParameterList(torch.zeros(height, RANK) for height, _ in shapes)
        rows = [RELATIONS.index(_STARTS_AS.get(name, "entails")) for name in OUTPUTS]
        self.weight = nn.Parameter(self.frozen["classifier.weight"][rows].float())
        self.bias = nn.Parameter(self.frozen["classifier.bias"][rows].float())

    def forward(self, tokens: Tensor) -> Tensor:
        """The logits for a batch that is padded with token 0."""
        states = F.embedding(tokens, self.frozen["deberta.embeddings.word_embeddings.weight"])
        states = self.normalise(states, "deberta.embeddings.LayerNorm")
        rows, places = position_rows(tokens.shape[1]), torch.arange(tokens.shape[1])
        table = self.frozen["deberta.encoder.rel_embeddings.weight"]
        positions = table[rows[0] : rows[-1] + 1]
        positions = self.normalise(positions, "deberta.encoder.LayerNorm")
        by_query = torch.from_numpy(rows - rows[0])[places[:, None] - places + places[-1]]
        picks = [by_query, by_query.T]
        padding = (tokens == 0)[:, None, None, :].to(states.dtype) * -1e4
        for index in range(LAYERS):
            name = f"deberta.encoder.layer.{index}"
            mixed = self.attention(states, positions, picks, padding, f"{name}.attention.self")
            if index == LAYERS - 1:
                states, mixed = states[:, 0], mixed[:, 0]
            states = states + self.linear(mixed, f"{name}.attention.output.dense")
            states = self.normalise(states, f"{name}.attention.output.LayerNorm")
            inner = F.gelu(self.linear(states, f"{name}.intermediate.dense"))
            states = states + self.linear(inner, f"{name}.output.dense")
            states = self.normalise(states, f"{name}.output.LayerNorm")
        pooled = F.gelu(self.linear(states, "pooler.dense")).float()
        return F.linear(pooled, self.weight, self.bias)

    def attention(
        self, states: Tensor, positions: Tensor, picks: list[Tensor], padding: Tensor, name: str
    ) -> Tensor:
        def by_head(source: Tensor, part: str) -> Tensor:
            projected = self.linear(source, f"{name}.{part}_proj")
            return projected.unflatten(-1, (HEADS, -1)).transpose(-2, -3).contiguous()

        def relative(content: Tensor, table: Tensor, pick: Tensor) -> Tensor:
            return (content @ table.mT).gather(-1, pick.expand(*content.shape[:2], -1, -1))

        query, key, value = (by_head(states, part) for part in ("query", "key", "value"))
        scale = (3 * query.shape[-1]) ** -0.5
        query = query * scale
        scores = query @ key.mT + relative(query, by_head(positions, "key"), picks[0])
        scores += relative(key, by_head(positions, "query") * scale, picks[1]).mT
        scores += padding
        return (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)

    def linear(self, states: Tensor, name: str) -> Tensor:
        flat = states.flatten(0, -2)
        result = F.linear(flat, self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"])
        if name in self.names:
            down, up = (
                side[self.names.index(name)].to(flat.dtype) for side in (self.down, self.up)
            )
            result = result.addmm_(flat @ down.T, up.T)
        return result.unflatten(0, states.shape[:-1])

    def normalise(self, states: Tensor, name: str) -> Tensor:
        weight, bias = self.frozen[f"{name}.weight"], self.frozen[f"{name}.bias"]
        return F.layer_norm(states, weight.shape, weight, bias, 1e-7)

    @torch.no_grad()
    def load(self, path: Path) -> None:
        """Takes up an adapter. Outputs that are newer than it keep their first values."""
        tensors = load_file(path)
        known = len(tensors["outputs.bias"])
        self.weight[:known] = tensors["outputs.weight"]
        self.bias[:known] = tensors["outputs.bias"]
        for name, down, up in zip(self.names, self.down, self.up, strict=True):
            down.copy_(tensors[f"{name}.weight.down"])
            up.copy_(tensors[f"{name}.weight.up"])

    def save(self, path: Path) -> None:
        tensors = {"outputs.weight": self.weight, "outputs.bias": self.bias}
        for name, down, up in zip(self.names, self.down, self.up, strict=True):
            tensors |= {f"{name}.weight.down": down, f"{name}.weight.up": up}
        save_file({name: t.detach().half() for name, t in tensors.items()}, path, {"version": "1"})
