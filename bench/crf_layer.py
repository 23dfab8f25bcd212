"""Times loss, backward and decoding of one CRF layer in PyTorch. Prints one JSON line."""

from __future__ import annotations

import argparse
import json
import time

import torch
import torchcrf

import tagloom.torch

LABELS, BATCH, STEPS = 76, 32, 40


def main() -> None:
    kinds = {"tagloom": tagloom.torch.CRF, "pytorch-crf": torchcrf.CRF}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    torch.set_num_threads(1)
    torch.manual_seed(1)
    crf, seconds = kinds[parser.parse_args().kind](LABELS), []
    # No sentence is padded, which would cost only pytorch-crf.
    for length in [8, 16, 24, 32] * (STEPS // 4 + 1):
        emissions = torch.randn(length, BATCH, LABELS, requires_grad=True)
        tags, mask = torch.randint(LABELS, (length, BATCH)), torch.ones(length, BATCH, dtype=torch.bool)
        started = time.perf_counter()
        (-crf(emissions, tags, mask)).backward()
        with torch.no_grad():
            crf.decode(emissions, mask)
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"train_s": sum(seconds[-STEPS:])}))


if __name__ == "__main__":
    main()
