"""Writes the tiny random encoders that are missing, and the transformers library's hidden states for all.

With names of real models, it writes only their states.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

HERE = Path(__file__).parent
SENTENCES = ["Oda Brisk's heron sailed to Velm.", "Café owners, 12 of them, left!"]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": 40}
# In each list, the tokens for a text's start, for padding, for its end and for what is unknown.
BRACKETED_TOKENS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
ANGLED_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]


def word_piece(lowercase=False):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer, trainers.WordPieceTrainer(vocab_size=300, special_tokens=BRACKETED_TOKENS)


def byte_level_bpe():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    return tokenizer, trainers.BpeTrainer(
        vocab_size=400, special_tokens=ANGLED_TOKENS, initial_alphabet=alphabet
    )


def unigram():
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer, trainers.UnigramTrainer(vocab_size=200, special_tokens=ANGLED_TOKENS, unk_token="<unk>")


@dataclass
class TinyModel:
    #: Makes an untrained tokenizer and its trainer.
    new_tokenizer: Callable
    #: What its config has beside SIZES.
    config: dict = field(default_factory=lambda: {"intermediate_size": 32})
    #: A model with a task's head has a prefix on the names of its encoder's tensors.
    has_head: bool = True


#: By `model_type`, which also names the folder.
TINY_MODELS = {
    "bert": TinyModel(word_piece, has_head=False),
    "distilbert": TinyModel(partial(word_piece, lowercase=True), config={"hidden_dim": 32}),
    "roberta": TinyModel(byte_level_bpe),
    "xlm-roberta": TinyModel(unigram),
}


def train_tokenizer(tokenizer, trainer):
    rows = (HERE / "../../examples/harbour/train.tsv").read_text("utf-8").splitlines()[1:]
    tokenizer.train_from_iterator((" " + row.split("\t")[0] for row in rows if row), trainer)
    start, padding, end = map(tokenizer.id_to_token, range(3))
    tokenizer.post_processor = processors.BertProcessing((end, 2), (start, 0))
    # Some published tokenizers truncate and pad, which tagloom must switch off.
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(pad_id=1, pad_token=padding, length=8)
    return tokenizer


def write_encoder(model_type, tiny):
    tokenizer = train_tokenizer(*tiny.new_tokenizer())
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=tokenizer.get_vocab_size(), pad_token_id=1, **SIZES, **tiny.config
    )
    loader = transformers.AutoModelForTokenClassification if tiny.has_head else transformers.AutoModel
    model = loader.from_config(config)
    for name, weights in model.named_parameters():
        weights.data.normal_(1.0 if "norm.weight" in name.lower() else 0.0, 0.3)
    model.save_pretrained(HERE / model_type)
    tokenizer.save(str(HERE / model_type / "tokenizer.json"), pretty=False)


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
    if not args.names:
        for model_type, tiny in TINY_MODELS.items():
            folder = HERE / model_type
            # One that exists is left alone, so that adding a model changes no other test's input.
            if not folder.exists():
                write_encoder(model_type, tiny)
            found[model_type] = states(folder, Tokenizer.from_file(str(folder / "tokenizer.json")))
    args.out.write_text(json.dumps(found, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
