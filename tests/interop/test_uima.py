"""UIMA's XMI, against dkpro-cassis."""

import cassis
import pytest

DKPRO = "de.tudarmstadt.ukp.dkpro.core.api."
TEXT = "🚢 Oda Brisk left.\r\nQuill & Sons <wrote> 𝔅ack."
TOKENS = ["🚢", "Oda", "Brisk", "left", ".", "Quill", "&", "Sons", "<wrote>", "𝔅ack", "."]


@pytest.mark.parametrize("pretty", [False, True])
def test_we_read_what_cassis_writes(records, tmp_path, pretty):
    types = cassis.load_dkpro_core_typesystem()
    types.create_feature(types.create_type("webanno.custom.Event"), "label", "uima.cas.String")
    cas = cassis.Cas(types, sofa_string=TEXT)

    def add(type_name, text, start=0, **features):
        begin = TEXT.index(text, start)
        cas.add(types.get_type(type_name)(begin=begin, end=begin + len(text), **features))
        return begin + len(text)

    end = 0
    for token in TOKENS:
        end = add(DKPRO + "segmentation.type.Token", token, end)
    for line in TEXT.splitlines():
        add(DKPRO + "segmentation.type.Sentence", line)
    add(DKPRO + "ner.type.NamedEntity", "Oda Brisk", value="PER")
    add(DKPRO + "ner.type.NamedEntity", "Quill & Sons", value="ORG")
    add(DKPRO + "lexmorph.type.pos.POS", "left", PosValue="VERB")
    add("webanno.custom.Event", "<wrote> 𝔅ack", label="reply")
    cas.to_xmi(tmp_path / "letter.xmi", pretty_print=pretty)

    [record] = records(tmp_path / "letter.xmi")
    assert (record["text"], record["tokens"], record["sentences"]) == (TEXT, TOKENS, [[0, 5], [5, 11]])
    assert record["tags"]["pos"] == [None] * 3 + ["VERB"] + [None] * 7
    found = {
        layer: [(TEXT[span["start_char"] : span["end_char"]], span["label"]) for span in spans]
        for layer, spans in record["spans"].items()
    }
    assert found == {
        "ner": [("Oda Brisk", "PER"), ("Quill & Sons", "ORG")],
        "Event": [("<wrote> 𝔅ack", "reply")],
    }
