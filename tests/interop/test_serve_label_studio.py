"""Label Studio's protocol, with the requests that it sends. bench/label_studio_loop.py runs the real one."""

import json

from server import spans_of

CONFIG = """<View><!-- a comment -->
  <Labels name="label" toName="body">
    <Label value="Person" predicted_values="PER"/><Label value="loc"/></Labels>
  <Labels name="boat" toName="body"><Label value="Vessel" alias="V"/></Labels>
  <Choices name="news" toName="body" choice="multiple"><Choice value="good"/><Choice value="late"/></Choices>
  <Text name="body" value="$letter.text"/>
  <TextArea name="remark" toName="body"/>
</View>"""
BOATS = "Tern", "Gannet", "Puffin", "Skua"


def task(number, text):
    return {"id": number, "data": {"letter": {"text": text}}}


def annotation(number, text, marks, choices=(), day=1, **members):
    def span(name, marked, label):
        value = {"start": text.index(marked), "end": text.index(marked) + len(marked), "text": marked}
        return {"from_name": name, "to_name": "body", "type": "labels", "value": {**value, "labels": [label]}}

    result = [span(*mark) for mark in marks]
    result += [{"from_name": "news", "type": "choices", "value": {"choices": choices}}] * bool(choices)
    time = f"2026-01-0{day}T10:00:00.123456Z"
    return {"id": number, "task": number, "completed_by": 1, "updated_at": time, "result": result, **members}


def send(server, action, project=1, **members):
    event = {"action": action, "project": {"id": project, "label_config": CONFIG}, **members}
    return server.send("/label-studio/webhook", event).status


def annotate(server, number, text, marks, action="ANNOTATION_CREATED", project=1, **members):
    return send(
        server,
        action,
        project,
        annotation=annotation(number, text, marks, **members),
        task=task(number, text),
    )


def predict(server, *tasks, project=1, config=CONFIG):
    body = {
        "tasks": tasks,
        "project": f"{project}.1700000000",
        "label_config": config,
        "params": {"context": None},
    }
    return server.ok("/label-studio/predict", body)["results"]


def shown(prediction):
    """Each result as its control's name, followed by its choices or by its text and label."""
    values = [(result["from_name"], result["value"]) for result in prediction["result"]]
    return [
        (name, *value.get("choices", [value.get("text"), *value.get("labels", [])])) for name, value in values
    ]


def version(server, project=1):
    return server.ok("/label-studio/setup", {"project": f"{project}.1700000000", "schema": CONFIG})[
        "model_version"
    ]


def test_a_model_alone_fills_the_controls_that_have_its_labels(serve, model):
    server = serve(model)
    text = "🚢 Oda Brisk sailed to Velm on Monday."
    assert server.ok("/label-studio/health") == {"status": "UP"}
    first, empty, bad = predict(server, task(1, text), task(2, ""), {"id": 3, "data": {"other": 1}})
    assert shown(first) == [("label", "Oda Brisk", "Person"), ("label", "Velm", "loc")]
    value = first["result"][0]["value"]
    assert text[value["start"] : value["end"]] == "Oda Brisk" and first["result"][0]["to_name"] == "body"
    assert (empty["result"], bad["result"], first["model_version"]) == ([], [], version(server))
    unserved = " ".join(server.ok("/projects/label-studio-1/v1/status")["unserved"])
    assert all(name in unserved and name in server.log() for name in ("`boat`", "`news`", "`remark`"))
    assert "task 3 has no text in `letter.text`" in server.log()

    tags = '<View><Labels name="t" toName="b"><Label value="VERB"/></Labels>'
    tags += '<Text name="b" value="$letter.text"/></View>'
    assert shown(predict(server, task(1, text), config=tags)[0]) == [("t", "sailed", "VERB")]


def test_a_configuration_that_cannot_be_served_gets_the_reason_in_the_status_line(serve, model):
    server = serve(model)
    labels = '<Labels name="a" toName="t"><Label value="PER"/></Labels>'
    for view, cause in [
        (labels.replace("PER", "DRUG") + '<Text name="t" value="$t"/>', "none of its labels, `DRUG`"),
        (labels + '<HyperText name="t" value="$t"/>', "only a <Text>"),
        (labels + '<Text name="t" value="$t" valueType="url"/>', "fetches no address"),
        (labels + '<Text name="other" value="$t"/>', "`t` names no tag"),
        (labels + '<Text name="t" value="text"/>', "variable"),
        ('<Text name="t" value="$t"/>', "no <Labels> or <Choices>"),
        ("<Labels>", "not well-formed"),
    ]:
        body = {"project": "1.1", "schema": f"<View>{view}</View>"}
        assert cause in server.refuses(400, [cause], "/label-studio/setup", body).reason


def test_webhooks_teach_their_own_project(serve, model, records, tmp_path):
    server = serve(model, "--store", "s")
    before = version(server)
    for number, name in enumerate(BOATS):
        for offset, ending, choices in (0, "is safe", ["good"]), (10, "is safe but slow", ["late", "good"]):
            text = f"Oda says the {name} {ending}"
            marks = [("boat", name, "V"), ("label", "Oda", "Person")]
            assert annotate(server, number + offset, text, marks, choices=choices) == 201
    server.learnt("label-studio-1")
    asked = task(99, "Oda says the Fulmar is safe but slow")
    wanted = [("label", "Oda", "Person"), ("boat", "Fulmar", "V"), ("news", "good", "late")]
    assert shown(predict(server, asked)[0]) == wanted
    assert version(server) != before == version(server, project=2)
    assert [result[0] for result in shown(predict(server, asked, project=2)[0]) if result[0] != "label"] == []
    assert spans_of(records(tmp_path / "s", "--project", "label-studio-1")[0]) == [("Oda", "PER")]
    # The configuration has no DATE, so annotations without dates must not teach that there are none.
    assert ("Monday", "DATE") in spans_of(server.tag("Oda sailed on Monday.", "label-studio-1"))


def test_updates_deletions_and_deliveries_out_of_order(serve, records, tmp_path):
    server = serve("--store", "s")
    text = "Oda saw Velm"
    assert shown(predict(server, task(1, text))[0]) == []

    def stored():
        return [spans_of(record, "label") for record in records(tmp_path / "s")]

    oda, velm = [("label", "Oda", "Person")], [("label", "Velm", "loc")]
    for _ in range(2):
        annotate(server, 1, text, oda)
        annotate(server, 1, text, velm, "ANNOTATION_UPDATED", day=2)
    annotate(server, 1, text, oda)
    annotate(server, 2, "A skipped task", [], was_cancelled=True)
    assert stored() == [[("Velm", "loc")]]
    assert send(server, "ANNOTATIONS_DELETED", annotations=[{"id": 1}, {"id": 3}]) == 201
    annotate(server, 1, text, velm, "ANNOTATION_UPDATED", day=2)
    annotate(server, 3, text, oda)
    assert stored() == []

    texts = {4: "Oda left", 5: "Oda came"}
    many = {
        "annotation": [annotation(number, text, oda) for number, text in texts.items()],
        "task": [task(number, text) for number, text in texts.items()],
    }
    assert (
        send(server, "ANNOTATIONS_CREATED", **many) == send(server, "TASKS_DELETED", tasks=[{"id": 4}]) == 201
    )
    assert (send(server, "START_TRAINING"), send(server, "PROJECT_UPDATED")) == (201, 200)
    whole = [{**task(6, "No one"), "annotations": [annotation(6, "No one", [])]}]
    server.ok("/label-studio/train", {"annotations": whole, "project": "1.1", "label_config": CONFIG})
    assert stored() == [[("Oda", "Person")], []]


def test_an_imported_export_follows_later_events(serve, records, tmp_path):
    texts = {1: "Oda left", 2: "Oda came", 3: "Oda stayed"}
    export = [
        {
            "id": number,
            "project": 1,
            "data": {"text": text},
            "annotations": [annotation(number, text, [("label", "Oda", "Person")])],
        }
        for number, text in texts.items()
    ]
    (tmp_path / "export.json").write_text(json.dumps(export))
    server = serve("--store", "s", "--train", "export.json")
    server.learnt("label-studio-1")
    assert shown(predict(server, task(9, "Oda ran"))[0]) == [("label", "Oda", "Person")]
    annotate(server, 1, texts[1], [("label", "Oda", "loc")], "ANNOTATION_UPDATED")
    send(server, "TASKS_DELETED", tasks=[{"id": 2}])
    server.stop()
    serve("--store", "s", "--train", "export.json")
    stored = [(record["id"], spans_of(record, "label")) for record in records(tmp_path / "s")]
    assert stored == [(3, [("Oda", "Person")]), (1, [("Oda", "loc")])]
