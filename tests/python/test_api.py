"""The functions of `tagloom` itself, and `Tagger`."""

import copy
import datetime
import json
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import tagloom

pytestmark = pytest.mark.filterwarnings("ignore:the model is uncalibrated")
TEXT = "Oda Brisk sailed to Velm."


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": 3},
        {"coupling": "joint", "layers": "ner,pos"},
        {"encoder": "bilstm", "hidden": 8, "epochs": 2},
    ],
)
def test_python_and_the_command_line_agree_and_open_each_others_models(
    settings, harbour, train, test, command
):
    settings = {"sample": 30, **settings}
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    command("train", harbour / "train.tsv", "--out", "cli.model", *flags)
    wanted = lines(command("tag", "cli.model", harbour / "test.tsv", "--to", "jsonl"))
    tagloom.train(harbour / "train.tsv", **settings).save("python.model")
    assert Path("python.model").read_bytes() == Path("cli.model").read_bytes()

    from_memory = tagloom.train(train, **settings)
    from_memory.save(Path("python.model"))
    assert lines(command("tag", "python.model", harbour / "test.tsv", "--to", "jsonl")) == wanted
    assert from_memory.tag(record["tokens"] for record in test) == wanted
    loaded = tagloom.load("cli.model")
    assert loaded.tag(harbour / "test.tsv") == wanted
    assert loaded.evaluate(test) == json.loads(command("eval", "cli.model", harbour / "test.tsv", "--json"))
    assert loaded.info == json.loads(command("info", "cli.model", "--json"))
    assert tagloom.score(test, wanted) == loaded.evaluate(str(harbour / "test.tsv"))


def test_a_sentence_is_a_string_tokens_or_a_dict(tagger):
    tokens = ["Oda", "Brisk", "sailed", "to", "Velm", "."]
    when = datetime.date(2020, 1, 2)
    forms = [TEXT, tokens, tuple(tokens), np.array(tokens), {"text": TEXT, "when": when, "id": np.int64(7)}]
    records = tagger.tag(forms)
    assert {tuple(record["tags"]["ner"]) for record in records} == {
        ("B-PER", "I-PER", "O", "O", "B-LOC", "O")
    }
    assert (records[-1]["when"], records[-1]["id"]) == (when, 7)
    assert tagger.tag(TEXT) == tagger.tag({"text": TEXT}) == records[:1]
    assert tagger.tag([]) == []
    assert [record["tokens"] for record in tagger.tag(["", []])] == [[], []]
    text = "🚢 " + TEXT
    assert all(
        text[span["start_char"] : span["end_char"]] == span["text"]
        for span in tagger.tag(text)[0]["spans"]["ner"]
    )


def test_known_labels_and_n_best(tagger):
    given = {"tokens": ["Oda", "left"], "tags": {"ner": ["B-SHIP", float("nan")]}}
    [record] = tagger.tag([given], keep_known=True, n_best=2)
    assert record["tags"]["ner"][0] == "B-SHIP" and len(record["n_best"]["pos"]) == 2


def test_errors_are_ordinary_and_say_what_the_command_line_does(tagger, command):
    Path("ragged.tsv").write_text("token\tpos\tner\nOda\tN\tO\nleft\tV\n")
    for kind, name in [(ValueError, "ragged.tsv"), (FileNotFoundError, "absent.tsv")]:
        with pytest.raises(kind) as caught:
            tagloom.train(name)
        assert f"error: {caught.value}\n" == command("train", name, "--out", "m", code=1)
    endless = []
    endless.append(endless)
    for kind, message, call in [
        (
            ValueError,
            "sentences:2: `pos` has 1 tags",
            lambda: tagger.tag(["a", {"tokens": ["a", "b"], "tags": {"pos": ["X"]}}]),
        ),
        (ValueError, "epoch", lambda: tagloom.train("ragged.tsv", epoch=3)),
        (ValueError, "no coupling|not a coupling", lambda: tagloom.train("ragged.tsv", coupling="glued")),
        (ValueError, "no sentences", lambda: tagloom.train([])),
        (ValueError, "not a tagloom model", lambda: tagloom.load("ragged.tsv")),
        (ValueError, "not a sentence", lambda: tagger.tag([3])),
        (ValueError, "nests deeper", lambda: tagger.tag([endless])),
        (ValueError, "`threads` is 0", lambda: tagger.tag(TEXT, threads=0)),
        (ValueError, "without GPU support", lambda: tagloom.use_device("cuda")),
        (TypeError, "bytes", lambda: tagger.tag([b"Oda"])),
        (TypeError, "no option `colums`", lambda: tagloom.read("ragged.tsv", colums="a")),
        (FileNotFoundError, "cannot be written", lambda: tagger.save("absent/m")),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_warnings_point_at_the_caller(train):
    with pytest.warns(tagloom.TagloomWarning, match="uncalibrated") as caught:
        tagloom.train(train[:3], coupling="multi-head")
    assert caught[0].filename == __file__


def test_files_are_read_and_written_with_the_flags_of_the_command_line(test):
    Path("numbers.txt").write_bytes("Zoë;1\nleft;0\n".replace(";", " ").encode("latin1"))
    options = {
        "format": "columns",
        "columns": "token,ner",
        "encoding": "latin-1",
        "label_names": {"ner": "O,B-PER"},
    }
    assert tagloom.read("numbers.txt", **options)[0]["spans"]["ner"][0]["text"] == "Zoë"
    for name, form in [("a.csv", None), ("b.out", "columns"), ("c", None)]:
        tagloom.write(test, name, form)
        assert [record["tags"] for record in tagloom.read(name)] == [record["tags"] for record in test]


def test_settings_come_from_a_config_or_from_memory(tagger, train, test):
    Path("plan").mkdir()
    Path("plan/places.tsv").write_text("Upper Velm\tLOC\n")
    Path("plan/settings.toml").write_text('gazetteer = ["places.tsv"]\ncoupling = "joint"\nepochs = 2')
    from_file = tagloom.train(train[:9], config="plan/settings.toml", coupling="multi-head")
    from_memory = tagloom.train(train[:9], gazetteer={"Upper Velm": "LOC"}, coupling="multi-head", epochs=2)
    assert from_file.to_bytes() == from_memory.to_bytes() and from_file.info["gazetteer_phrases"] == 1

    texts = [" ".join(record["tokens"]) for record in train[9:29]]
    taught = tagloom.train(train[:9], unlabelled=texts, coupling="multi-head")
    assert taught.info["training"]["unlabelled"]["sentences"] >= 20
    vectors = {word: np.arange(3) + len(word) for record in train for word in record["tokens"]}
    network = tagloom.train(
        train[:9], encoder="bilstm", vectors=vectors, hidden=4, epochs=1, coupling="multi-head"
    )
    assert network.info["networks"]["vectors"]["width"] == 3

    more = [{"tokens": ["Ahoy", "!"], "tags": {"pos": ["INTJ", "PUNCT"]}}]
    tagger.save("old")
    assert "INTJ" in tagloom.train(more, init=tagger).info["layers"]["pos"]["labels"]
    assert tagloom.train(more, init="old").to_bytes() == tagloom.train(more, init=tagger).to_bytes()
    student = tagger.distil(texts, train[:9], coupling="multi-head")
    assert student.evaluate(test)["layers"]["pos"]["accuracy"] > 0.6


def test_suggest_passes_over_what_is_labelled(tagger, test):
    pool = [{"tokens": record["tokens"], "id": number} for number, record in enumerate(test)]
    best = tagger.suggest(pool, 3)
    assert (
        all(record["tokens"] == test[record["id"]]["tokens"] and record["tags"] for record in best)
        and len(best) == 3
    )
    assert best[0]["id"] not in [record["id"] for record in tagger.suggest(pool, 3, exclude=best[:1])]


@pytest.mark.parametrize("form", ["vector", "amount", "dict", "names"])
def test_user_features_are_learnt_by_python_and_read_by_the_command_line(form, command):
    random = np.random.default_rng(1)

    def sentence():
        signs = random.choice([-1, 1], 8)
        forms = {
            "vector": np.c_[500 + signs / 100, random.normal(size=(8, 3)) * 1000].astype(np.float32),
            "amount": [{"slope": sign * 1e-3} for sign in signs],
            "dict": [{"rises": bool(sign > 0), "kind": "x"} for sign in signs],
            "names": [["any", f"sign={sign}"] for sign in signs],
        }
        tags = {"way": ["up" if sign > 0 else "down" for sign in signs]}
        return {"tokens": ["x"] * 8, "sentences": [[0, 5], [5, 8]], "tags": tags, "extra": forms[form]}

    tagger = tagloom.train([sentence() for _ in range(30)], features="extra")
    test = [sentence() for _ in range(9)]
    assert tagger.evaluate(test)["layers"]["way"]["accuracy"] == 1
    assert tagger.tag(test)[0]["extra"] is test[0]["extra"]
    tagger.save("m")
    tagloom.write(test, "test.jsonl")
    tagged = lines(command("tag", "m", "test.jsonl"))
    assert [record["tags"] for record in tagged] == [record["tags"] for record in test]
    for wrong, message in [
        ({}, "is missing"),
        ({"extra": [[1.0]] * 2}, "2 items for 1"),
        ({"extra": [[1, 2]]}, "of 2 numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            tagger.tag([{"tokens": ["x"], **wrong}])


def tag_in_child(tagger):
    return tagger.tag([TEXT] * 100)[0]


def test_taggers_pickle_and_serve_threads_and_forks(tagger, test):
    wanted = tagger.tag(test)
    assert pickle.loads(pickle.dumps(tagger)).tag(test) == wanted == pickle.loads(pickle.dumps(wanted))
    assert copy.deepcopy(tagger).layers == ["pos", "ner"]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda record: tagger.tag(record)[0], test * 5)) == wanted * 5
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(tag_in_child, [tagger]).get(60) == tagger.tag(TEXT)[0]


def test_a_long_call_lets_threads_run_shows_progress_and_answers_ctrl_c(train):
    shares = []
    has_started = threading.Event()

    def interrupt():
        has_started.wait()
        signal.raise_signal(signal.SIGINT)

    def progress(share):
        shares.append(share)
        if share > 0:
            has_started.set()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        tagloom.train(train, epochs=10**7, progress=progress)
    assert 0 < shares[-1] < 1


def test_importing_it_needs_no_other_library():
    code = "import sys; old = {*sys.modules}; import tagloom; print(*{*sys.modules} - old)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"tagloom"}


def test_results_draw_themselves_and_text_stays_text(tagger, classifier):
    tags = set()
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    nested = {
        "tokens": ["a", "b"],
        "spans": {"<i>": [{"start": 0, "end": end, "label": "<u>"} for end in (1, 2)]},
    }
    records = tagger.tag([["<script>", "sailed", "to", "Velm"], nested, ""])
    parser.feed(records._repr_html_() + classifier.tag("The ferry may be late.")[0]._repr_html_())
    assert tags == {"div", "table", "tr", "td", "small"}
    assert {"<script>", "<i>", "LOC ", "VERB", "ferry"} <= set(texts) and texts.count("<u>") == 2


def test_saving_and_writing_replace_nobodys_labels(tagger, test, harbour):
    gold = Path("gold.tsv")
    gold.write_bytes(before := (harbour / "test.tsv").read_bytes())
    for replace in tagger.save, lambda path, **force: tagloom.write(test, path, **force):
        with pytest.raises(ValueError, match="would be overwritten"):
            replace(gold)
        assert gold.read_bytes() == before
        for _ in range(2):
            replace(f"again-{replace.__name__}")
    with pytest.raises(ValueError, match="xlsx"):
        tagloom.write(test, "a.xlsx")
    tagger.save(gold, force=True)
    assert tagloom.load(gold).layers == tagger.layers


def test_learnt_sentences_give_no_scores_and_unknown_annotators_are_refused(tagger, train):
    held_out = tagloom.train(train, init=tagger).info["held_out"]["layers"]["ner"]
    assert held_out.pop("inherited") and held_out == tagger.info["held_out"]["layers"]["ner"]
    with pytest.warns(tagloom.TagloomWarning, match="overlaps the training data"):
        tagger.evaluate(train)
    with pytest.raises(ValueError, match="nobody"):
        tagloom.train(train, annotator="nobody")


@pytest.mark.filterwarnings("ignore:.*annotators")
def test_annotators_are_merged_and_described():
    copies = [
        {"annotator": name, "tokens": ["Velm"], "tags": {"ner": [tag]}}
        for name, tag in [("ann", "B-PER"), ("bo", "B-LOC"), ("cy", "B-LOC")]
    ]
    assert [record["tags"]["ner"] for record in tagloom.read(copies)] == [["B-LOC"]]
    assert [record["tags"]["ner"] for record in tagloom.read(copies, merge="unanimous")] == [[None]]
    assert tagloom.stats(copies)["layers"]["ner"]["annotators"]["ann"]["confusions"][0]["given"] == "PER"
    with pytest.raises(ValueError, match="unanimous"):
        tagloom.read(copies, merge="majority")


def test_the_flags_for_reading_are_options(tmp_path):
    records = [{"note": "🚢我在北京见了他", "gold": [[4, 6, "LOC"]]}, {"note": "错", "gold": [[0, 9, "X"]]}]
    with pytest.raises(ValueError, match="--offsets"):
        tagloom.read(records, text="note")
    with pytest.warns(UserWarning, match="sentences:2: the record is left out"):
        (read,) = tagloom.read(
            records, text="note", spans="gold", offsets="utf-16", map={"LOC": "CITY"}, skip_bad=True
        )
    assert [(span["text"], span["label"]) for span in read["spans"]["ner"]] == [("北京", "CITY")]

    tagloom.write([read], tmp_path / "tasks.json", "label-studio", control="names")
    (task,) = json.loads((tmp_path / "tasks.json").read_text(encoding="utf-8"))
    assert task["annotations"][0]["result"][0]["from_name"] == "names"


def test_spacys_pairs_and_rows_of_spans_are_training_data():
    pairs = [(TEXT, {"entities": [(0, 9, "PER"), (20, 24, "LOC")]})]
    rows = [
        {"text": TEXT, "start": start, "end": end, "ner": label}
        for start, end, label in pairs[0][1]["entities"]
    ]
    for data in [pairs, rows]:
        (read,) = tagloom.read(data, map=["LOC="])
        assert read["tags"] == {"ner": ["B-PER", "I-PER", "O", "O", "O", "O"]}


def test_decode_chooses_the_best_path(train, test):
    tagger = tagloom.train(train, sample=6, coupling="multi-head")
    for record in tagger.tag(test, n_best=1, decode="viterbi"):
        assert record["tags"]["ner"] == record["n_best"]["ner"][0]["tags"]
    assert tagger.evaluate(test, decode="viterbi") != tagger.evaluate(test)
    with pytest.raises(ValueError, match="viterbi"):
        tagger.tag(test, decode="greedy")
