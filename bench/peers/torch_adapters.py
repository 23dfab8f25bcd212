"""What `--encoder small --tune adapters --blend 0` trains, in PyTorch. Prints one JSON line.

Each task has an adapter after each of MiniLM's first three layers, and a pytorch-crf head. The head reads its
task's hidden states in three groups, and the top group of every task. The first layer is computed once for
all tasks, as in tagloom.
"""

from __future__ import annotations

import json
import random
import time
from collections.abc import Sequence

import corpus
import torch
from corpus import Sentence
from torch import Tensor, nn
from torch_bilstm_crf import chunks, pad
from torchcrf import CRF
from transformers import AutoModel, AutoTokenizer

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS = 3
WIDTH = 384
BOTTLENECK = 48
HEADS = 12


class Tagger(nn.Module):
    def __init__(self, train: Sequence[Sentence], tasks: Sequence[str]) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
        self.bert = AutoModel.from_pretrained(REPOSITORY, num_hidden_layers=LAYERS).requires_grad_(False)
        self.labels = {
            t: {y: i for i, y in enumerate(sorted({y for s in train for y in s[t]}))} for t in tasks
        }

        def adapter() -> nn.Module:
            return nn.Sequential(nn.Linear(WIDTH, BOTTLENECK), nn.GELU(), nn.Linear(BOTTLENECK, WIDTH))

        self.adapters = nn.ModuleDict({t: nn.ModuleList(adapter() for _ in range(LAYERS)) for t in tasks})
        self.heads = nn.ModuleDict(
            {t: nn.Linear((3 + len(tasks)) * WIDTH, len(self.labels[t])) for t in tasks}
        )
        self.crfs = nn.ModuleDict({t: CRF(len(self.labels[t])) for t in tasks})

    def up_to_last_norm(self, number: int, states: Tensor, mask: Tensor) -> Tensor:
        layer = self.bert.encoder.layer[number]
        attention = layer.attention.self
        projections = attention.query, attention.key, attention.value
        qkv = (project(states).unflatten(2, (HEADS, -1)).transpose(1, 2) for project in projections)
        mixed = nn.functional.scaled_dot_product_attention(*qkv, mask[:, None, None])
        middle = layer.attention.output(mixed.transpose(1, 2).flatten(2), states)
        return middle + layer.output.dropout(layer.output.dense(layer.intermediate(middle)))

    def loss(self, batch: Sequence[Sentence]) -> Tensor:
        subwords = self.tokenizer(
            [s["token"] for s in batch], is_split_into_words=True, padding=True, return_tensors="pt"
        )
        mask = subwords["attention_mask"].bool()
        lengths = torch.tensor([len(s["token"]) for s in batch])
        word_ids = torch.tensor(
            [[-1 if w is None else w for w in subwords.word_ids(i)] for i in range(len(batch))]
        )
        words = torch.arange(int(lengths.max()))
        pooling = nn.functional.normalize((word_ids[:, None] == words[:, None]).float(), p=1, dim=2)
        embedded = self.bert.embeddings(subwords["input_ids"])
        first = self.up_to_last_norm(0, embedded, mask)
        vectors = {}
        for task, adapters in self.adapters.items():
            states = [embedded]
            for number, adapter in enumerate(adapters):
                total = self.up_to_last_norm(number, states[-1], mask) if number else first
                norm = self.bert.encoder.layer[number].output.LayerNorm
                states.append(norm(total + adapter(norm(total))))
            groups = torch.cat([states[0], states[1], (states[2] + states[3]) / 2], 2)
            vectors[task] = nn.functional.dropout(pooling @ groups, 0.3)
        tops = [groups.detach()[..., -WIDTH:] for groups in vectors.values()]
        loss = torch.zeros(())
        for task, ids in self.labels.items():
            emissions = self.heads[task](torch.cat([vectors[task], *tops], 2)).transpose(0, 1)
            gold = pad([ids[y] for y in s[task]] for s in batch)
            loss = loss - self.crfs[task](emissions, gold, words[:, None] < lengths)
        return loss / len(batch)


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch", type=int, default=32)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    train, _, _ = corpus.load(args)
    rng = random.Random(args.seed)
    model = Tagger(train, args.columns.split(",")[1:]).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trained, lr=1e-3)

    losses = []
    started = time.perf_counter()
    for _ in range(args.epochs):
        batches = chunks(sorted(range(len(train)), key=lambda i: len(train[i]["token"])), args.batch)
        rng.shuffle(batches)
        for batch in batches:
            optimizer.zero_grad()
            loss = model.loss([train[i] for i in batch])
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 5.0)
            optimizer.step()
            losses.append(loss.item() * len(batch) / sum(len(train[i]["token"]) for i in batch))
    seconds = round(time.perf_counter() - started, 2)
    print(
        json.dumps({"peer": "torch-adapters", "train_s": seconds, "loss_per_token": [losses[0], losses[-1]]})
    )


if __name__ == "__main__":
    main()
