"""Writes tiny random encoders, and the hidden states that the transformers library gives for them.

With names of real models, it writes only their states.
"""

import argparse
import json
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

HERE = Path(__file__).parent
SENTENCES = ["Oda Brisk's heron sailed to Velm.", "Café owners, 12 of them, left!"]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}


def train_tokenizer(kind):
    if kind in ("bert", "distilbert"):
        special = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=kind == "distilbert")
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(vocab_size=300, special_tokens=special)
    elif kind == "roberta":
        special = ["<s>", "<pad>", "</s>", "<unk>"]
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=special, initial_alphabet=alphabet)
    else:
        special = ["<s>", "<pad>", "</s>", "<unk>"]
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=200, special_tokens=special, unk_token="<unk>")
    rows = (HERE / "../../examples/harbour/train.tsv").read_text("utf-8").splitlines()[1:]
    tokenizer.train_from_iterator((" " + row.split("\t")[0] for row in rows if row), trainer)
    tokenizer.post_processor = processors.BertProcessing((special[2], 2), (special[0], 0))
    # Some published tokenizers truncate and pad, which tagloom must switch off.
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(pad_id=1, pad_token=special[1], length=8)
    return tokenizer


def write_encoder(kind):
    folder = HERE / kind
    tokenizer = train_tokenizer(kind)
    inner = {"hidden_dim" if kind == "distilbert" else "intermediate_size": 32}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=tokenizer.get_vocab_size(),
        max_position_embeddings=40,
        pad_token_id=1,
        **SIZES,
        **inner,
    )
    # A model with a head has a prefix on its encoder's weights.
    loader = transformers.AutoModel if kind == "bert" else transformers.AutoModelForTokenClassification
    model = loader.from_config(config)
    for name, weights in model.named_parameters():
        weights.data.normal_(1.0 if "norm.weight" in name.lower() else 0.0, 0.3)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    return folder, tokenizer


def states(source, tokenizer):
    """For each sentence, its words and the mean of each word's subwords in each hidden state."""
    tokenizer.no_truncation()
    tokenizer.no_padding()
    model = transformers.AutoModel.from_pretrained(source).eval()
    found = []
    for sentence in SENTENCES:
        words = sentence.replace("'", " '").replace(",", " ,").replace(".", " .").replace("!", " !").split()
        spaced = [word if word[0] in "',.!" else " " + word for word in words]
        encoding = tokenizer.encode(spaced, is_pretokenized=True)
        hidden = torch.cat(model(torch.tensor([encoding.ids]), output_hidden_states=True).hidden_states, 2)[0]
        means = [
            hidden[[word_id == word for word_id in encoding.word_ids]].mean(0) for word in range(len(words))
        ]
        found.append({"words": words, "states": [round(x, 6) for x in torch.cat(means).tolist()]})
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--out", type=Path, default=HERE / "states.json")
    args = parser.parse_args()
    found = {}
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    for name in args.names:
        found[name] = states(name, Tokenizer.from_pretrained(name))
    for kind in [] if args.names else ["bert", "distilbert", "roberta", "xlm-roberta"]:
        found[kind] = states(*write_encoder(kind))
    args.out.write_text(json.dumps(found, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
