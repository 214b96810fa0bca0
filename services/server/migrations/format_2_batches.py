"""Format 1 had one item an image and no late reserve, and judged workers against the computer."""

import json
from typing import cast

from redis import Redis

from ...allocator.model.batches import Batch
from ...allocator.model.correction import read_weights
from ...allocator.model.entries import Entry
from ...allocator.model.items import Evidence, Item
from ...allocator.model.options import BatchOptions
from ...allocator.store.earnings import EarningRecords
from ...allocator.store.forms import stored_form, sums_of
from ...allocator.store.scripts import batch_key
from .format_2_jobs import typed_job
from .rewriter import Json, Rewrite, rename, rewriting


def migrate_batch(redis: Redis, batch_id: str) -> None:
    key = batch_key(batch_id)
    options = BatchOptions.model_validate_json(str(redis.hget(key, "options") or "{}"))
    with rewriting(redis) as rewrite:
        for index, body in redis.hscan_iter(batch_key(batch_id, "items"), count=500):
            _item(rewrite, batch_id, options, index, body)

    fields = cast(dict[str, str], redis.hgetall(key))
    if not fields or not (plan_job := typed_job(json.loads(fields["plan_job"]))):
        return
    sizes = dict.fromkeys(("entries", "items"), fields["images"])
    batch = Batch.model_validate(fields | sizes)
    added: Json = {
        **sizes,
        "late_share": batch.options.late_share,
        "least_late_ms": batch.options.least_late_ms,
        "late_ms": sum(each.late_ms for each in EarningRecords(redis).of_batch(batch_id).values()),
    }
    if rate := batch.options.hourly_rate:
        added |= {"rate": rate, "first_rate": rate}
    if (quality := batch.headline.quality) and quality.basis == "audited":
        correction = batch.headline.correction.levelled(
            read_weights(fields), quality.mean * batch.ok
        )
        checked = quality.model_copy(update={"checked_images": quality.audited_images})
        headline = batch.headline.model_copy(update={"correction": correction, "quality": checked})
        added["headline"] = headline.model_dump_json()
    others = [part for name, value in added.items() for part in (key, name, value)]
    with rewriting(redis) as rewrite:
        rewrite("field", key, "plan_job", fields["plan_job"], plan_job.to_json(), *others)


def _item(rewrite: Rewrite, batch_id: str, options: BatchOptions, index: str, body: str) -> None:
    old = json.loads(body)
    if "job_number" in old:
        return
    item = Item.model_validate(_restated(old))
    form = stored_form(item, options)
    old_place = f"worst.{item.status}.{(item.quality or 0) + 2 * item.accepted:.6f}.{item.index:07}"
    entry = Entry(
        number=item.index, key=item.image, name=item.name, shape=item.shape, first=item.index
    )
    rewrite(
        "item",
        batch_key(batch_id),
        index,
        body,
        form["body"],
        form["summary"],
        old_place,
        json.dumps(form["places"]),
        json.dumps(sums_of(item, options)),
        entry.body,
    )


def _restated(item: Json) -> Json:
    rename(item, ticket="job_number")
    item["entry"] = item["index"]
    tasks = item.get("tasks", [])
    for task in tasks:
        rename(task, question="first_task", lessons="observations", distrusted="set_aside")
        task["withdrawn"] = task.pop("state", None) == "withdrawn"
        task["checks"] = [check for check in task.get("checks", ()) if check[1] == "gold"]
        task["beside_plan"] = task.get("requested", False)
        if task.get("purpose") == "redundancy" and task.get("first_task", 0) == task["number"]:
            # An open second opinion becomes one of ours. An answered one has made its version.
            task["opinion"] = not task.get("answer")
    for version in item.get("versions", ()):
        rename(version, offers="candidates", question="first_task")
        version["answers"] = [
            task["number"]
            for task in tasks
            if task.get("first_task", 0) == version.get("first_task")
            and task.get("answer", {}).get("worker", "") in version.get("workers", [""])
            and "answer" in task
        ]
        version["evidence"] = _evidence(version, tasks)
    item["barred"] = sorted({t["answer"].get("worker", "") for t in tasks if t.get("set_aside")})
    item["offered_as_gold"] = "gold" in item and item.get("accepted", False)
    item["sent_back"] = "requested" in item or any(task.get("requested") for task in tasks)
    return item


def _evidence(version: Json, tasks: list[Json]) -> Evidence:
    if version["origin"] in ("gold", "no-object") or version.get("doubtful"):
        return "particular"
    if version.get("first_task") is None:
        return "auto"
    if (task := tasks[version["first_task"]])["kind"] == "pick":
        return "refused" if task.get("answer", {}).get("choice") is None else "approved"
    return "drawn" if version["origin"] in ("person", "consensus") else "assisted"
