"""Connects a real Label Studio, annotates through its API, and checks that predictions appear and improve.

It puts itself in a network namespace that has only loopback, so it needs Linux, `unshare` and `ip`.
"""

from __future__ import annotations

import argparse
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from process import HERE, TAGLOOM, header, row, run

STUDIO = "http://127.0.0.1:8080"
SERVER = "http://127.0.0.1:9090"
STUDIO_KEY = secrets.token_hex(20)
TOKEN = secrets.token_hex(20)
SETTINGS = {
    # These two let it call a backend on this machine, and send it webhooks.
    "ML_BLOCK_LOCAL_IP": "false",
    "SSRF_PROTECTION_ENABLED": "false",
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
}
Record = dict[str, Any]


def call(address: str, body: object = None, method: str | None = None) -> Any:
    headers = {
        "Content-Type": "application/json",
        "Authorization": f"Token {STUDIO_KEY}" if address.startswith(STUDIO) else f"Bearer {TOKEN}",
    }
    request = urllib.request.Request(
        address, None if body is None else json.dumps(body).encode(), headers, method=method
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as response:
        return json.loads(response.read() or "null")


def wait(is_done: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 600
    while time.monotonic() < deadline:
        try:
            if is_done():
                return
        except OSError:
            pass
        time.sleep(0.5)
    sys.exit(f"{what} did not happen")


def check(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"failed: {what}")


def tasks_of(name: str) -> list[Record]:
    """The example's sentences as tasks, with entities, verbs, and whether a ship is named."""
    lines = []
    for line in run(TAGLOOM, "convert", HERE.parent / f"examples/harbour/{name}.tsv").out.splitlines():
        record = json.loads(line)
        tags = {
            "ner": record["tags"]["ner"],
            "verb": ["B-VERB" if tag == "VERB" else "O" for tag in record["tags"]["pos"]],
        }
        tags = {layer: ["O", *column] for layer, column in tags.items()}
        topic = "ships" if "B-SHIP" in tags["ner"] else "other"
        lines.append(
            json.dumps({"tokens": ["🌊", *record["tokens"]], "tags": tags, "labels": {"topic": topic}})
        )
    converted = subprocess.run(
        [TAGLOOM, "convert", "--to", "label-studio"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
        check=True,
    )
    return [
        {"data": {"text": task["data"]["text"]}, "result": task["annotations"][0]["result"]}
        for task in json.loads(converted.stdout)
    ]


def configuration() -> str:
    def control(tag: str, name: str, values: str) -> str:
        children = "".join(f'<{tag} value="{value}"/>' for value in values.split())
        return f'<{tag}s name="{name}" toName="text">{children}</{tag}s>'

    controls = (
        control("Label", "ner", "PER LOC ORG SHIP DATE")
        + control("Label", "verb", "VERB")
        + control("Choice", "topic", "ships other")
    )
    return f'<View>{controls}<Text name="text" value="$text"/></View>'


def connect(config: str) -> int:
    project: int = call(f"{STUDIO}/api/projects", {"title": "Harbour", "label_config": config})["id"]
    call(
        f"{STUDIO}/api/ml",
        {"project": project, "title": "tagloom", "url": f"{SERVER}/token/{TOKEN}/label-studio"},
    )
    return project


def scores(project: int, held_out: dict[int, Record]) -> list[float]:
    """Has Label Studio fetch predictions, and returns the F1 by control of those that it then holds."""
    selected = {"selectedItems": {"all": False, "included": list(held_out)}}
    call(f"{STUDIO}/api/dm/actions?id=retrieve_tasks_predictions&project={project}", selected)

    def items(number: int, results: list[Record]) -> set[tuple[str, int, str]]:
        return {
            (result["from_name"], number, json.dumps(result["value"], sort_keys=True)) for result in results
        }

    gold: set[tuple[str, int, str]] = set()
    predicted: set[tuple[str, int, str]] = set()
    for number, task in held_out.items():
        predictions = call(f"{STUDIO}/api/tasks/{number}")["predictions"]
        check(predictions, f"task {number} has a prediction")
        newest = max(predictions, key=lambda prediction: prediction["id"])
        gold |= items(number, task["result"])
        predicted |= items(number, newest["result"])

    def f1(control: str) -> float:
        wanted, found = ({item for item in side if item[0] == control} for side in (gold, predicted))
        return 200 * len(wanted & found) / (len(wanted) + len(found))

    return [f1(control) for control in ("ner", "verb", "topic")]


def annotate(store: Path) -> None:
    try:
        connect(
            '<View><Image name="i" value="$i"/>'
            + '<Choices name="c" toName="i"><Choice value="a"/></Choices></View>'
        )
        check(False, "a configuration of images is refused")
    except urllib.error.HTTPError as refusal:
        check(
            b"only a <Text> can be read" in refusal.read(),
            "Label Studio shows why a configuration is refused",
        )

    project = connect(configuration())
    train, test = tasks_of("train"), tasks_of("test")
    tasks = [{"data": task["data"]} for task in train + test]
    numbers = call(f"{STUDIO}/api/projects/{project}/import?return_task_ids=true", tasks)["task_ids"]
    held_out = dict(zip(numbers[len(train) :], test, strict=True))
    annotation_ids: list[int] = []
    history = []

    def status() -> Any:
        return call(f"{SERVER}/projects/label-studio-{project}/v1/status")

    header("annotations", "F1 of `ner`", "`verb`", "`topic`")
    for count in 0, 10, len(train):
        for number, task in list(zip(numbers, train, strict=False))[len(annotation_ids) : count]:
            annotation_ids.append(
                call(f"{STUDIO}/api/tasks/{number}/annotations", {"result": task["result"]})["id"]
            )
        wait(
            lambda: (
                status()["counts"]["annotations"] == len(annotation_ids)
                and status()["training"]["state"] == "idle"
            ),
            "learning",
        )
        history.append(scores(project, held_out))
        row(count, *(f"{score:.1f}" for score in history[-1]))
    check(sum(history[0]) == 0 < sum(history[1]) < sum(history[2]), "predictions appear and improve")

    call(f"{STUDIO}/api/annotations/{annotation_ids[0]}", {"result": []}, "PATCH")
    call(f"{STUDIO}/api/annotations/{annotation_ids[1]}", method="DELETE")
    call(f"{STUDIO}/api/tasks/{numbers[2]}", method="DELETE")
    wait(lambda: status()["counts"]["annotations"] == len(train) - 2, "deleting")
    first = json.loads(run(TAGLOOM, "convert", store).out.splitlines()[0])
    check(first["spans"] == {"ner": [], "verb": []}, "an update reaches the store")
    print("\nAn update, a deleted annotation and a deleted task reached the store.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("label_studio", help="the label-studio command")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, "--isolated"])
    run("ip", "link", "set", "lo", "up")
    interfaces = json.loads(run("ip", "-json", "address", "show", "up").out)
    check([interface["ifname"] for interface in interfaces if interface] == ["lo"], "only loopback is up")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        studio = [arguments.label_studio, "start", "--no-browser", "--internal-host", "127.0.0.1"]
        studio += ["--data-dir", f"{name}/studio", "--username", "user@example.com"]
        studio += ["--password", TOKEN, "--user-token", STUDIO_KEY]
        kept = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        for label, command in ("tagloom", [TAGLOOM, "serve", "--store", f"{name}/store"]), ("studio", studio):
            log = stack.enter_context((folder / f"{label}.log").open("w"))
            environment = {
                **kept,
                **SETTINGS,
                "TAGLOOM_TOKEN": TOKEN,
                "XDG_CONFIG_HOME": name,
                "XDG_DATA_HOME": name,
            }
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log, env=environment))
            stack.callback(process.terminate)
        try:
            wait(lambda: call(f"{STUDIO}/api/projects"), "Label Studio's start")
            annotate(folder / "store")
        except BaseException:
            for path in folder.glob("*.log"):
                print(path.read_text()[-3000:], file=sys.stderr)
            raise
        logged = (folder / "tagloom.log").read_text()
        check(STUDIO_KEY not in logged and TOKEN not in logged, "no secret is logged")


if __name__ == "__main__":
    main()
