"""Loaded by schemathesis. It keeps the server from looking up made-up addresses and models."""

import os

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    if not isinstance(case.body, dict):
        return
    webhook = case.body.get("webhook")
    if isinstance(webhook, dict) and isinstance(url := webhook.get("url"), str) and ":" in url:
        webhook["url"] = f"{os.environ['CONTRACT_WEBHOOK_URL']}/".ljust(len(url), "x")
    if case.body.get("detector") and isinstance(case.body["detector"], str | bool):
        case.body["detector"] = ""  # which is refused
