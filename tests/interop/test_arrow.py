"""Parquet, JSON Lines and CSV, against PyArrow."""

import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest

TOKENS = [["Oda", "Brisk", "left"], ["Örsk", "🚢"]]


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd", "gzip"])
@pytest.mark.parametrize("list_type", ["Sequence", "List"])
def test_we_read_parquet_with_its_class_names(records, tmp_path, compression, list_type):
    names = {"names": ["O", "B-PER", "I-PER", "B-LOC"], "_type": "ClassLabel"}
    metadata = {"info": {"features": {"ner_tags": {"feature": names, "_type": list_type}}}}
    columns = {"id": ["a", "b"], "tokens": TOKENS, "ner_tags": [[1, 2, 0], [3, -100]]}
    table = pa.table(columns, metadata={"huggingface": json.dumps(metadata)})
    pyarrow.parquet.write_table(table, tmp_path / "train.parquet", compression=compression, row_group_size=1)

    found = records(tmp_path / "train.parquet")
    assert [(record["id"], record["tokens"]) for record in found] == [("a", TOKENS[0]), ("b", TOKENS[1])]
    assert [record["tags"] for record in found] == [
        {"ner_tags": ["B-PER", "I-PER", "O"]},
        {"ner_tags": ["B-LOC", None]},
    ]


def test_arrow_reads_our_hugging_face_lines(tagloom, records, example, tmp_path):
    tagloom("convert", example / "test.tsv", "--to", "hf-jsonl", "--out", tmp_path / "test.jsonl")
    rows = pyarrow.json.read_json(tmp_path / "test.jsonl").to_pylist()
    for row, record in zip(rows, records(example / "test.tsv"), strict=True):
        assert (row["tokens"], row["ner"]) == (record["tokens"], record["tags"]["ner"])


def test_csv_goes_both_ways(tagloom, records, tmp_path):
    columns = {"sentence_id": [1, 1, 2], "token": ['"', "a,b", "Örsk"], "ner": ["O", "O", "B-LOC"]}
    pyarrow.csv.write_csv(pa.table(columns), tmp_path / "in.csv")
    assert [record["tokens"] for record in records(tmp_path / "in.csv")] == [['"', "a,b"], ["Örsk"]]
    tagloom("convert", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    written = pyarrow.csv.read_csv(tmp_path / "out.csv").to_pydict()
    assert [written[name] for name in ("id", "token", "ner")] == list(columns.values())


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
@pytest.mark.parametrize("page_version", ["1.0", "2.0"])
def test_we_read_parquet_in_every_encoding_of_strings(records, tmp_path, encoding, page_version):
    tokens = [[f"w{row * place}" for place in range(1 + row % 7)] for row in range(500)]
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": page_version}
    pages = {"data_page_size": 1000, "write_batch_size": 300}
    pyarrow.parquet.write_table(pa.table({"tokens": tokens}), tmp_path / "a.parquet", **options, **pages)

    assert [record["tokens"] for record in records(tmp_path / "a.parquet")] == tokens
