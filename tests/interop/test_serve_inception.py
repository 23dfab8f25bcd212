"""INCEpTION's protocol, with documents that dkpro-cassis builds and reads."""

import re

import cassis
import pytest
from server import spans_of

DKPRO = "de.tudarmstadt.ukp.dkpro.core.api."
ENTITY, POS = DKPRO + "ner.type.NamedEntity", DKPRO + "lexmorph.type.pos.POS"
EVENT, MOOD, LINK = (f"webanno.custom.{name}" for name in ("Event", "Mood", "Link"))
FEATURES = {ENTITY: "value", POS: "PosValue", EVENT: "kind", MOOD: "value", LINK: "value"}
PREDICTED = "inception_internal_predicted"

TYPES = cassis.load_dkpro_core_typesystem()
for name, feature in FEATURES.items():
    if name.startswith("webanno"):
        TYPES.create_feature(TYPES.create_type(name), feature, "uima.cas.String")
    TYPES.create_feature(TYPES.get_type(name), PREDICTED, "uima.cas.Boolean")
    if name != POS:
        TYPES.create_feature(TYPES.get_type(name), f"{feature}_score", "uima.cas.Double")
TYPES.create_feature(TYPES.get_type(LINK), "Governor", "uima.tcas.Annotation")


def document(lines, marks=(), number=1, user="ann"):
    """`marks` are a type, a pattern and a label."""
    text = "\r\n".join(lines)
    cas = cassis.Cas(TYPES, sofa_string=text)
    segments = [
        (DKPRO + "segmentation.type.Token", r"\S+", None),
        (DKPRO + "segmentation.type.Sentence", r"[^\r\n]+", None),
    ]
    for name, pattern, label in [*segments, *marks]:
        for match in re.finditer(pattern, text):
            features = {FEATURES[name]: label} if label else {}
            cas.add(TYPES.get_type(name)(begin=match.start(), end=match.end(), **features))
    return {"xmi": cas.to_xmi(), "documentId": number, "userId": user}


def request(layer, project=1, tags=(), **metadata):
    mode = "sentences" if layer == MOOD else "tokens"
    metadata = {
        "layer": layer,
        "feature": FEATURES[layer],
        "projectId": project,
        "anchoringMode": mode,
        **metadata,
    }
    tagsets = [
        {"tags": [{"tag": tag} for tag in tags], "targets": [{"type": layer, "feature": FEATURES[layer]}]}
    ]
    return {"metadata": metadata, "typeSystem": TYPES.to_xml(), "tagsets": tagsets}


def train(server, layer, *documents, **metadata):
    body = {**request(layer, **metadata), "documents": documents}
    # INCEpTION sends tagsets only when it asks for suggestions.
    del body["tagsets"]
    assert server.send("/inception/train", body).status == 204


def suggestions(server, layer, given, **metadata):
    answer = server.ok("/inception/predict", {**request(layer, **metadata), "document": given})["document"]
    before, after = (cassis.load_cas_from_xmi(xmi, TYPES) for xmi in (given["xmi"], answer))
    new = [annotation for annotation in after.select(layer) if annotation[PREDICTED]]
    assert after.sofa_string == before.sofa_string
    assert len(after.select_all_fs()) == len(before.select_all_fs()) + len(new)
    assert layer == POS or all(0 < annotation[f"{FEATURES[layer]}_score"] <= 1 for annotation in new)
    return [(annotation.get_covered_text(), annotation[FEATURES[layer]]) for annotation in new]


def test_a_model_suggests_at_the_right_characters(serve, model):
    server = serve(model)
    lines = ["🚢 🚢 Oda Brisk sailed to Velm .", "𝔅 & <then> Oda Brisk sailed to Port Sallow ."]
    given = document(lines, [(ENTITY, "Velm", "LOC")])
    assert {("Velm", "LOC"), ("Port Sallow", "LOC")} <= set(suggestions(server, ENTITY, given))
    assert suggestions(server, POS, given).count(("sailed", "VERB")) == 2

    start = len(lines[0].encode("utf-16-le")) // 2
    for edges, place in ((0, start), "Velm"), ((start, 999), "Port Sallow"):
        spans = suggestions(
            server, EVENT, given, tags=["loc"], range=dict(zip(["begin", "end"], edges, strict=True))
        )
        assert [text for text, label in spans if label == "loc"] == [place]
    assert ("Sallow", "LOC") in suggestions(server, ENTITY, given, anchoringMode="singleToken")
    train(server, ENTITY, given)
    train(server, MOOD, given)

    server.refuses(400, ["relation"], "/inception/predict", {**request(LINK), "document": given})
    server.refuses(
        400, ["no layer `Mood`", "--store"], "/inception/predict", {**request(MOOD), "document": given}
    )
    server.refuses(
        400, ["no such feature"], "/inception/predict", {**request(ENTITY, feature='a="'), "document": given}
    )
    server.refuses(
        400, ["invalid XML"], "/inception/predict", {**request(ENTITY), "document": {"xmi": "<a><b></a>"}}
    )


def test_all_layers_are_learnt_in_one_model(serve, records, tmp_path):
    server = serve("--store", "s")
    names = "Oda|𝔅ram|Wren|Ilse"
    lines = [f"🚢 {name} {verb} today ." for name in names.split("|") for verb in ("waited", "sank")]
    marks = [(ENTITY, names, 'P<"&">'), (EVENT, "sank", "13"), (MOOD, r"[^\r\n]*sank[^\r\n]*", "bad")]
    given = document([*lines, "Nobody has read this far ."], marks)
    asked = document(["🚢 Tove sank today .", "🚢 Ivo waited today ."], number=2)
    assert suggestions(server, ENTITY, asked) == []

    for layer in MOOD, EVENT, ENTITY, ENTITY:
        train(server, layer, given, document(["Untouched ."], number=3))
    assert set(server.learnt("inception-1")["layers"]) == {"ner", "Event_kind", "Mood"}
    assert suggestions(server, ENTITY, asked) == [("Tove", 'P<"&">'), ("Ivo", 'P<"&">')]
    assert suggestions(server, EVENT, asked) == [("sank", "13")]
    assert suggestions(server, MOOD, asked) == [("🚢 Tove sank today .", "bad")]
    assert suggestions(server, ENTITY, asked, project=2) == []
    assert [record["text"] for record in records(tmp_path / "s")] == lines

    train(server, ENTITY, document(lines, [(ENTITY, "𝔅ram", "PER"), (ENTITY, "Oda", None)]))
    stored = records(tmp_path / "s")
    assert [spans_of(record) for record in stored] == [[], [], [("𝔅ram", "PER")], [("𝔅ram", "PER")]]
    assert stored[0]["tags"] == {"ner": ["O", None, "O", "O", "O"]}


@pytest.mark.parametrize("asks_first", [True, False])
@pytest.mark.parametrize("label", ["loc", "BOAT"])
def test_training_a_custom_layer_continues_the_matching_layer_of_the_model(serve, model, asks_first, label):
    server = serve(model, "--store", "s")
    tags = ["per", "loc", "BOAT"]
    asked = document(["Oda Brisk sailed to Port Sallow ."], number=2)
    wanted = [("Oda Brisk", "per"), ("Port Sallow", "loc")]
    if asks_first:
        assert suggestions(server, EVENT, asked, tags=tags) == wanted
    for _ in range(2):
        train(server, EVENT, document(["We saw Farhaven ."], [(EVENT, "Farhaven", label)]))
        server.settled("inception-1")
        assert suggestions(server, EVENT, asked, tags=tags) == wanted
    layers = server.settled("inception-1")["layers"]
    assert set(layers) == {"pos", "ner"} and "loc" not in layers["ner"]["labels"]
