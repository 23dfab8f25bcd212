"""Writes the tiny random encoders that are missing, and the transformers library's hidden states for all.

With names of real models, it writes only their states.
"""

import argparse
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import sentencepiece
import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

HERE = Path(__file__).resolve().parent
SENTENCES = ["Oda Brisk's heron sailed to Velm.", "Café owners, 12 of them, left!"]
SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "max_position_embeddings": 40}
# From this size on, matrices are multiplied in integers.
WIDE = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 192, "hidden_dim": 192}
# It is long enough for a real model's furthest buckets of distances, and for its local attention.
LONG_SENTENCE = " ".join(SENTENCES * 10)
# In each list, the tokens for a text's start, for padding, for its end and for what is unknown.
BRACKETED_TOKENS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
ANGLED_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]


def word_piece(lowercase=False, special_tokens=BRACKETED_TOKENS):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer, trainers.WordPieceTrainer(vocab_size=300, special_tokens=special_tokens)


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


def training_words():
    rows = (HERE / "../../examples/harbour/train.tsv").read_text("utf-8").splitlines()[1:]
    return [row.split("\t")[0] for row in rows if row]


def whole_tokenizer(new_tokenizer, folder):
    tokenizer = train_tokenizer(*new_tokenizer())
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def vocabulary_files(new_tokenizer, folder):
    """`vocab.txt`, or `vocab.json` with `merges.txt`."""
    train_tokenizer(*new_tokenizer()).model.save(str(folder))


def sentencepiece_file(name, special_tokens, folder):
    rule = folder / "rule.tsv"
    rule.write_text("E9\t65\n")  # It makes an e of an é.
    with (folder / name).open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(training_words()),
            model_writer=file,
            vocab_size=120,
            normalization_rule_tsv=str(rule.relative_to(Path.cwd())),
            minloglevel=2,
            **special_tokens,
        )
    rule.unlink()


def safetensors_files(model, folder, **options):
    model.save_pretrained(folder, **options)


def torch_files(model, folder, shards=1, is_legacy=False):
    model.config.save_pretrained(folder)
    weights = model.state_dict()
    if is_legacy:
        # Checkpoints that came from TensorFlow have their matrices transposed in memory.
        weights.update({name: x.T.contiguous().T for name, x in weights.items() if x.dim() == 2})
    files = [f"pytorch_model-{n + 1:05}-of-{shards:05}.bin" for n in range(shards)]
    if shards == 1:
        torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=not is_legacy)
        return
    places = {name: files[number % shards] for number, name in enumerate(weights)}
    for file in files:
        torch.save({name: x for name, x in weights.items() if places[name] == file}, folder / file)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))


@dataclass
class TinyModel:
    model_type: str
    #: Writes a tokenizer into a folder.
    write_tokenizer: Callable
    #: What its config has beside SIZES.
    config: dict = field(default_factory=dict)
    write_weights: Callable = safetensors_files
    #: A model with a task's head has a prefix on the names of its encoder's tensors.
    has_head: bool = True


DEBERTA = {
    "relative_attention": True,
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 8,
    "pooler_hidden_size": 16,
}
DEBERTA_PIECES = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3} | dict(
    zip(["bos_piece", "pad_piece", "eos_piece", "unk_piece"], BRACKETED_TOKENS, strict=True)
)
MODERNBERT = {
    "local_attention": 8,
    "bos_token_id": 0,
    "cls_token_id": 0,
    "eos_token_id": 2,
    "sep_token_id": 2,
}

#: By the name of their folder. Between them they have every activation, and every kind of file.
TINY_MODELS = {
    "bert": TinyModel("bert", partial(whole_tokenizer, word_piece), has_head=False),
    "camembert": TinyModel(
        "camembert",
        partial(sentencepiece_file, "sentencepiece.bpe.model", {}),
        {"hidden_act": "silu"},
        partial(torch_files, shards=2),
    ),
    "deberta-v2": TinyModel(
        "deberta-v2",
        partial(sentencepiece_file, "spm.model", DEBERTA_PIECES),
        DEBERTA | {"conv_kernel_size": 3, "type_vocab_size": 2, "max_relative_positions": 12},
        torch_files,
    ),
    "deberta-v3": TinyModel(
        "deberta-v2", partial(whole_tokenizer, unigram), DEBERTA | {"position_biased_input": False}
    ),
    "distilbert": TinyModel(
        "distilbert", partial(whole_tokenizer, partial(word_piece, lowercase=True)), {"hidden_dim": 32}
    ),
    "electra": TinyModel(
        "electra",
        partial(vocabulary_files, word_piece),
        {"embedding_size": 8, "hidden_act": "gelu_new"},
        partial(torch_files, is_legacy=True),
    ),
    "modernbert": TinyModel("modernbert", partial(whole_tokenizer, byte_level_bpe), MODERNBERT),
    "mpnet": TinyModel(
        "mpnet",
        partial(vocabulary_files, partial(word_piece, special_tokens=[*ANGLED_TOKENS, "[UNK]"])),
        {"hidden_act": "relu"},
        partial(safetensors_files, max_shard_size=30_000),
    ),
    "roberta": TinyModel("roberta", partial(whole_tokenizer, byte_level_bpe)),
    "roberta-merges": TinyModel(
        "roberta", partial(vocabulary_files, byte_level_bpe), {"hidden_act": "gelu_pytorch_tanh"}
    ),
    "xlm-roberta": TinyModel("xlm-roberta", partial(whole_tokenizer, unigram)),
}


def train_tokenizer(tokenizer, trainer):
    tokenizer.train_from_iterator((" " + word for word in training_words()), trainer)
    start, padding, end = map(tokenizer.id_to_token, range(3))
    tokenizer.post_processor = processors.BertProcessing((end, 2), (start, 0))
    # Some published tokenizers truncate and pad, which tagloom must switch off.
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(pad_id=1, pad_token=padding, length=8)
    return tokenizer


def load_tokenizer(source):
    whole = Path(source) / "tokenizer.json"
    if whole.is_file():
        tokenizer = Tokenizer.from_file(str(whole))
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def write_encoder(folder, tiny):
    folder.mkdir()
    tiny.write_tokenizer(folder)
    config = transformers.AutoConfig.for_model(
        tiny.model_type, pad_token_id=1, intermediate_size=32, **SIZES, **tiny.config
    )
    config.save_pretrained(folder)
    config.vocab_size = load_tokenizer(folder).get_vocab_size()
    loader = transformers.AutoModelForTokenClassification if tiny.has_head else transformers.AutoModel
    model = loader.from_config(config)
    for name, weights in model.named_parameters():
        weights.data.normal_(1.0 if "norm.weight" in name.lower() else 0.0, 0.3)
    tiny.write_weights(model, folder)


def hidden_states(model, ids):
    found = model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    if model.config.model_type != "modernbert":
        return found
    # The library passes only the last state through the final norm, and tagloom all.
    return [*map(model.final_norm, found[:-1]), found[-1]]


def states(model, tokenizer, sentence, layers=slice(None), digits=6):
    """The words of a sentence, and the mean of each word's subwords in the hidden states of those layers."""
    words = sentence.replace("'", " '").replace(",", " ,").replace(".", " .").replace("!", " !").split()
    encoding = tokenizer.encode(
        [word if word[0] in "',.!" else " " + word for word in words], is_pretokenized=True
    )
    hidden = torch.cat(hidden_states(model.eval(), encoding.ids)[layers], 2)[0]
    means = [hidden[[word_id == word for word_id in encoding.word_ids]].mean(0) for word in range(len(words))]
    return {"words": words, "states": [round(x, digits) for x in torch.cat(means).tolist()]}


def load_model(source):
    if isinstance(source, Path) and (source / "pytorch_model.bin").is_file():
        # PyTorch reads its older format only on trust, which a file that this script wrote has.
        config = transformers.AutoConfig.from_pretrained(source)
        model = transformers.AutoModelForTokenClassification.from_config(config)
        model.load_state_dict(torch.load(source / "pytorch_model.bin", weights_only=False))
        return model.base_model
    return transformers.AutoModel.from_pretrained(source, dtype=torch.float32)


def all_states(source, sentences):
    model = load_model(source)
    return [states(model, load_tokenizer(source), sentence) for sentence in sentences]


def formula_weights(name, shape):
    """Weights that the Rust test can make too, so that a wide model's need not be stored."""
    mixed = (np.arange(shape.numel(), dtype=np.uint64) + np.uint64(zlib.adler32(name.encode()))) * np.uint64(
        0x9E3779B97F4A7C15
    )
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    uniform = (mixed >> np.uint64(40)).astype(np.float32) / 2**24
    return torch.from_numpy(0.4 * (uniform - 0.5) + ("norm.weight" in name.lower())).reshape(shape)


def wide_model(folder):
    """A tiny model's architecture at a greater width, with its last hidden state for one sentence."""
    config = json.loads((folder / "config.json").read_text())
    config |= {name: size for name, size in WIDE.items() if name in config}
    config |= {"dim": WIDE["hidden_size"], "n_heads": WIDE["num_attention_heads"]} if "dim" in config else {}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config))
    for name, weights in model.named_parameters():
        weights.data = formula_weights(name, weights.shape)
    shapes = {name: weights.shape for name, weights in model.named_parameters()}
    last = states(model, load_tokenizer(folder), SENTENCES[0], slice(-1, None), digits=3)
    return {"config": config, "shapes": shapes, "last": last}


def write_json(path, value):
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n", "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--out", type=Path, default=HERE / "states.json")
    args = parser.parse_args()
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    if args.names:
        write_json(args.out, {name: all_states(name, [*SENTENCES, LONG_SENTENCE]) for name in args.names})
        return
    for name, tiny in TINY_MODELS.items():
        # One that exists is left alone, so that adding a model changes no other test's input.
        if not (HERE / name).exists():
            write_encoder(HERE / name, tiny)
    write_json(args.out, {name: all_states(HERE / name, SENTENCES) for name in TINY_MODELS})
    write_json(HERE / "wide.json", {name: wide_model(HERE / name) for name in TINY_MODELS})


if __name__ == "__main__":
    main()
