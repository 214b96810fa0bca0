"""Loaded by schemathesis. The server gets real ids, and no made-up address or model."""

import os
from itertools import count

import schemathesis

_ONE_NEURAL_IN = 8
_made = count()


@schemathesis.hook
def before_call(context, case, kwargs):
    if not isinstance(case.body, dict):
        return
    lease, given = os.environ.get("CONTRACT_LEASE"), case.body.get("lease")
    if lease and "{task_id}" in case.path and isinstance(given, str) and 0 < len(given) <= 200:
        case.body["lease"] = lease
    webhook = case.body.get("webhook")
    if isinstance(webhook, dict) and isinstance(url := webhook.get("url"), str) and ":" in url:
        webhook["url"] = f"{os.environ['CONTRACT_WEBHOOK_URL']}/".ljust(len(url), "x")
    if case.body.get("detector") and isinstance(case.body["detector"], str | bool):
        case.body["detector"] = ""  # which is refused
    if (image := os.environ.get("CONTRACT_IMAGE")) and case.meta.generation.mode.is_positive:
        _make_real(case.path, case.body, image)


def _make_real(path, body, image):
    """So that a request which the document allows gets as far as making something."""
    if path in ("/v1/batches", "/v1/sessions"):
        url, secret = os.environ["CONTRACT_WEBHOOK_URL"], os.environ["CONTRACT_SECRET"]
        body["webhook"] = {"url": url, "secret": secret}
        if next(_made) % _ONE_NEURAL_IN:
            _spare_the_networks(path, body)
    if path == "/v1/sessions" and not body.get("task"):
        body["image"] = image
    if path in ("/v1/batches", "/v1/batches/{batch_id}/images"):
        body["images"] = [image]
        if body.get("examples"):
            body["examples"] = [image]
        for annotation in body.get("annotations") or ():
            annotation["image"] = image
        for name in ("hints", "gold", "image_details"):
            if body.get(name):
                body[name] = {image: next(iter(body[name].values()))}
    if path == "/v1/batches":
        body.pop("detector", None)
        if sum(part is not None for part in body["budget"].values()) != 1:
            body["budget"] = {"seconds": 60}


def _spare_the_networks(path, body):
    if path == "/v1/sessions" and body.get("lexicon") in (None, "objects"):
        body["lexicon"] = "geometry"
    if path == "/v1/batches" and body.get("objects") != "all" and not body.get("examples"):
        body["method"] = "classic"
