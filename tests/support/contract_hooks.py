"""Loaded by schemathesis. The server gets a real lease, and no made-up address or model."""

import os

import schemathesis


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
