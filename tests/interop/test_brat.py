"""brat's standoff format, against pybrat."""

import json

from pybrat.parser import BratParser


def test_pybrat_reads_our_predictions(tagloom, model, tmp_path):
    text = "🚢 Oda Brisk sailed to Upper Velm.  Ivo stayed in Velm.\n"
    record = json.loads(tagloom("tag", model, stdin=text))
    tagloom("tag", model, "--to", "brat", "--out", tmp_path / "out", stdin=text)

    [document] = BratParser(error="raise").parse(tmp_path / "out")
    found = [
        (document.text[entity.spans[0].start : entity.spans[0].end], entity.mention, entity.type)
        for entity in document.entities
    ]
    wanted = [(span["text"], span["text"], span["label"]) for span in record["spans"]["ner"]]
    assert wanted and set(wanted) <= set(found)
    assert all(selected == mention for selected, mention, _ in found)
