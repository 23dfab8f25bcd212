"""Times loss, backward and decoding of one CRF layer in PyTorch. Prints one JSON line."""

from __future__ import annotations

import argparse
import json
import time

import torch
import torchcrf

import tagloom.torch

LABELS = 76
BATCH = 32
STEPS = 40


def main() -> None:
    kinds = {"tagloom": tagloom.torch.CRF, "pytorch-crf": torchcrf.CRF}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    torch.set_num_threads(1)
    torch.manual_seed(1)
    crf = kinds[parser.parse_args().kind](LABELS)
    seconds = []
    # No sentence is padded, since padding would slow only pytorch-crf. The first steps are a warm-up.
    for length in [8, 16, 24, 32] * (STEPS // 4 + 1):
        emissions = torch.randn(length, BATCH, LABELS, requires_grad=True)
        tags = torch.randint(LABELS, (length, BATCH))
        mask = torch.ones(length, BATCH, dtype=torch.bool)
        started = time.perf_counter()
        (-crf(emissions, tags, mask)).backward()
        with torch.no_grad():
            crf.decode(emissions, mask)
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"train_s": sum(seconds[-STEPS:])}))


if __name__ == "__main__":
    main()
