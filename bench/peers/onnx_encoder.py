"""Throughput of all-MiniLM-L6-v2 on a corpus's dev and test text. Prints one JSON line.

Counts real subwords (special tokens included, padding not) and times the encoder alone.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable

import corpus
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

ONNX_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
ONNX_FILES = {"fp32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
TORCH_REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"

Batch = dict[str, NDArray[np.int64]]
Encoder = Callable[[Batch], object]


def onnx_encoder(precision: str, threads: int) -> Encoder:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    runtime = onnxruntime.InferenceSession(hf_hub_download(ONNX_REPOSITORY, ONNX_FILES[precision]), options)
    return lambda batch: runtime.run(None, batch)


def torch_encoder(threads: int) -> Encoder:
    import torch
    from transformers import AutoModel

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    model = AutoModel.from_pretrained(TORCH_REPOSITORY).eval()
    return lambda batch: model(**{name: torch.from_numpy(ids) for name, ids in batch.items()})


def main() -> None:
    parser = corpus.parser(__doc__)
    parser.add_argument("--backend", choices=[*ONNX_FILES, "torch"], default="fp32")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest pass is reported")
    args = parser.parse_args()
    _, dev, test = corpus.load(args)
    tokenizer = Tokenizer.from_file(hf_hub_download(ONNX_REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    subwords = sorted((tokenizer.encode(s["token"], is_pretokenized=True).ids for s in dev + test), key=len)

    batches: list[Batch] = []
    for start in range(0, len(subwords), args.batch):
        rows = subwords[start : start + args.batch]
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows], np.int64)
        mask = (ids != 0).astype(np.int64)
        batches.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})

    encode = (
        torch_encoder(args.threads) if args.backend == "torch" else onnx_encoder(args.backend, args.threads)
    )
    best = float("inf")
    for _ in range(args.repeats):
        started = time.perf_counter()
        for batch in batches:
            encode(batch)
        best = min(best, time.perf_counter() - started)
    print(
        json.dumps(
            {
                "peer": f"minilm-{args.backend}",
                "batch": args.batch,
                "subwords_per_s": round(sum(map(len, subwords)) / best),
                "words_per_s": round(corpus.count_tokens(dev + test) / best),
                "peak_rss_mb": corpus.peak_rss_mb(),
            }
        )
    )


if __name__ == "__main__":
    main()
