// Keeps a worker supplied: the current task and the next are leased and loaded, their leases are
// renewed, and answers are sent in the background for as long as it takes.

import { exchange, get, localUrl, newKey, pause, persist, post } from "../shared/api.js";
import { prepare } from "../editor/editor.js";
import { KINDS } from "../editor/kinds.js";

const TASKS_IN_HAND = 2;
const LONGEST_RENEWAL_GAP_S = 60;
// After this long with no input, leases are left to expire so that others can take the tasks.
const ABSENCE_S = 600;
// A first task waits this long for its image to be encoded for clicks. After that, the first click waits.
const ENCODING_MS = 3000;
const PRELOAD_AGAIN_MS = 2000;
const SAFE_LEASE_S = 10;

// A full link gives no more tasks, but its workers may still be owed a completion code.
const shutsOut = ({ status, code }) => (status === 401 || status === 403) && code !== "link_full";

/** A function that joins the run of `work` that is under way, or else starts one. */
function singleFlight(work) {
  let run = null;
  return () => (run ??= work().finally(() => (run = null)));
}

export class TaskFeed {
  /** Whether the server said that no more tasks will come. */
  isFinished = false;
  isStopped = false;
  /** Whether the only tasks to be had are ones that this worker gave up. */
  hasOnlyGivenUp = false;
  #pictures = new Map();
  #resumed;
  #hasReclaimed = false;

  /**
   * `request` is the lease call's body. Of the `listeners`, `connected(bool)` follows the network,
   * `notice(text)` is for the worker, `lost()` says that the current task is gone, and
   * `closed(error)` that the server has shut this worker out.
   */
  constructor(drafts, request, stopwatch, listeners) {
    this.drafts = drafts;
    this.request = request;
    this.stopwatch = stopwatch;
    this.listeners = listeners;
    this.#send();
    // Tasks from an earlier visit may have been lost since, and their image links may be stale.
    this.#resumed = this.#renewAll();
    this.#keepLeases();
    this.#keepPreloading();
  }

  /** The entry to work on and its picture, or null if there is none now. */
  async next() {
    const { held } = this.drafts;
    await this.#resumed;
    await Promise.all(held.filter(({ task }) => !this.#suits(task)).map((entry) => this.#release(entry)));
    if (!held.length) await this.#send();
    await this.#leaseSuitable();
    const [entry] = held;
    if (!entry) return null;
    try {
      const picture = await this.#picture(entry);
      if (held[0] !== entry) return this.next(); // it was lost while its picture loaded
      if (!this.drafts.usesSwitches) this.#preload();
      return { entry, picture };
    } catch {
      await this.#release(entry);
      return null;
    }
  }

  /** @returns {import("../editor/assistant.js").Assist} */
  assistFor(entry) {
    return (question) => post(`/v1/tasks/${entry.task.id}/assist`, { lease: entry.task.lease, fresh: !question.mask, ...question });
  }

  answer(entry, answer) {
    this.drafts.unsent.push({ ...entry, answer });
    this.drafts.answered++;
    this.#drop(entry);
    this.#send();
  }

  /** Hand back the tasks that hold no work, and stop renewing the rest. */
  async rest() {
    this.isStopped = true;
    const untouched = this.drafts.held.filter(({ edits, isInSession }) => !edits.length && !isInSession);
    await Promise.all(untouched.map((entry) => this.#release(entry)));
  }

  /**
   * Pass a task on to a yes/no session, which renews and answers it. The task stays in hand, so that
   * coming back resumes it. Returns that page's address, or null if the task is over.
   */
  async handOver(entry) {
    const { id, lease } = entry.task;
    const session = await this.#persist(() => post("/v1/sessions", { task: id, lease })).catch((error) => {
      if (error.status !== 404 && error.status !== 409) throw error;
    });
    if (session?.task.status !== "leased") {
      this.#drop(entry);
      return null;
    }
    entry.isInSession = true;
    this.drafts.save();
    await Promise.all([this.rest(), this.#send()]);
    return session.link.url;
  }

  #suits({ id }) {
    const { usesSwitches, givenUp } = this.drafts;
    return !usesSwitches || !givenUp.includes(id);
  }

  /** A task that is handed back goes to the end of the queue, so meeting one twice is meeting all. */
  async #leaseSuitable() {
    const { held } = this.drafts;
    const passed = new Set();
    this.hasOnlyGivenUp = false;
    while (!held.length && !this.hasOnlyGivenUp) {
      await this.#lease();
      const [entry] = held;
      if (!entry || this.#suits(entry.task)) return;
      await this.#release(entry);
      this.hasOnlyGivenUp = passed.has(entry.task.id);
      passed.add(entry.task.id);
    }
  }

  async #persist(attempt) {
    try {
      return await persist(attempt, () => this.listeners.connected(false));
    } finally {
      this.listeners.connected(true);
    }
  }

  #lease = singleFlight(async () => {
    const { drafts } = this;
    // Only once, or two open browsers would keep taking each other's tasks.
    const reclaim = !this.#hasReclaimed && !drafts.held.length && !drafts.unsent.length;
    const { key, request } = (drafts.leaseCall ??= { key: newKey(), request: { ...this.request, by_switch: drafts.usesSwitches, reclaim } });
    this.#hasReclaimed ||= request.reclaim;
    drafts.save();
    const { body: task, headers } = await this.#persist(() => exchange("POST", "/v1/tasks/lease", request, { key }));
    this.isFinished = headers.get("Maskwright-No-Task") === "finished";
    drafts.leaseCall = null;
    if (task) {
      // The server may offer a task that is already in hand, if its lease ran out here.
      const entry = drafts.held.find((held) => held.task.id === task.id);
      if (entry) entry.task = task;
      else drafts.held.push({ task, edits: [], seconds: 0 });
    }
    drafts.save();
    if (this.isStopped && task) await this.#release(drafts.held.at(-1));
  });

  /** The plan may release the next task only while this one is being done. */
  async #keepPreloading() {
    const { held } = this.drafts;
    const isAtWork = () => !this.isStopped && !this.drafts.usesSwitches && this.stopwatch.idleSeconds < ABSENCE_S;
    const lacksNext = () => isAtWork() && !this.isFinished && held.length === 1;
    while (!this.isStopped) {
      await pause(PRELOAD_AGAIN_MS);
      // The lease in hand must not have lapsed, or its task would be given out again.
      if (!lacksNext() || held[0].task.lease_seconds < SAFE_LEASE_S) continue;
      await this.#renew(held[0]);
      if (lacksNext()) await this.#preload();
    }
  }

  async #preload() {
    const { held } = this.drafts;
    try {
      if (held.length < TASKS_IN_HAND) await this.#lease();
      if (held[1]) await this.#picture(held[1], 0);
    } catch {
      // The same refusal comes again, and is dealt with, when the task is really needed.
    }
  }

  /** Resolves when the task can be shown. One that is loaded ahead is encoded meanwhile, and never waits for that. */
  #picture(entry, encodingMs = ENCODING_MS) {
    const { task } = entry;
    if (!this.#pictures.has(task.id)) {
      const load = (url) => this.#persist(() => get(localUrl(url))).then(createImageBitmap);
      const startsWithClicks = !this.drafts.usesSwitches && ["click", "find"].includes(KINDS[task.kind].tools[0]);
      const encoding = startsWithClicks && this.assistFor(entry)({ clicks: [] }).catch(() => {});
      const ready = Promise.all([prepare(task, load), Promise.race([encoding, pause(encodingMs)])]);
      this.#pictures.set(task.id, ready.then(([picture]) => picture));
    }
    return this.#pictures.get(task.id);
  }

  #send = singleFlight(async () => {
    const { drafts } = this;
    while (drafts.unsent.length) {
      const { answer, ...entry } = drafts.unsent[0];
      const { task, seconds } = entry;
      const body = { lease: task.lease, worker: this.request.worker, seconds, ...answer };
      try {
        await this.#persist(() => post(`/v1/tasks/${task.id}/answer`, body));
      } catch (error) {
        if (shutsOut(error)) return this.listeners.closed(error);
        if (error.status === 413 || error.status === 422) {
          drafts.held.push(entry);
          drafts.answered--;
          this.listeners.notice(`An answer was not accepted, so its task comes back. ${error.message}`);
        } else {
          this.listeners.notice(error.message);
        }
      }
      drafts.unsent.shift();
      drafts.save();
    }
  });

  async #keepLeases() {
    for (let renewedAt = performance.now(); ; await pause(250)) {
      const { held } = this.drafts;
      const gap = Math.min(LONGEST_RENEWAL_GAP_S, held[0]?.task.lease_seconds / 3);
      const isDue = performance.now() - renewedAt > gap * 1000;
      if (!isDue || this.isStopped || this.stopwatch.idleSeconds > ABSENCE_S) continue;
      renewedAt = performance.now();
      await this.#renewAll();
    }
  }

  #renewAll() {
    return Promise.all(this.drafts.held.map((entry) => this.#renew(entry)));
  }

  async #renew(entry) {
    const { id, lease } = entry.task;
    try {
      const renewal = await this.#persist(() => post(`/v1/tasks/${id}/renew`, { lease }));
      entry.task.image.url = renewal.image_url;
    } catch (error) {
      if (shutsOut(error) && error.code !== "link_expired") return this.listeners.closed(error);
      // The link has expired, or the task went to someone else. Work that has begun may be finished.
      if ((entry.edits.length && !entry.isInSession) || entry.task.lease !== lease) return;
      if (entry.isInSession && error.code === "lease_released") this.drafts.givenUp.push(id);
      const wasCurrent = entry === this.drafts.held[0];
      this.#drop(entry);
      if (wasCurrent) this.listeners.lost();
    }
  }

  async #release(entry) {
    this.#drop(entry);
    // A lease that cannot be handed back expires by itself.
    await post(`/v1/tasks/${entry.task.id}/release`, { lease: entry.task.lease }).catch(() => {});
  }

  #drop(entry) {
    const { held } = this.drafts;
    if (held.includes(entry)) held.splice(held.indexOf(entry), 1);
    this.#pictures.delete(entry.task.id);
    this.drafts.save();
  }
}
