// The annotation page, for the operator and for anyone with a crowd link.

import { get, pause, persist, post, useToken, withQuery } from "../shared/api.js";
import { all, attempt, byId, copyFrom, onSubmit, setText } from "../shared/dom.js";
import { Editor } from "../editor/editor.js";
import { Drafts, lastName } from "./drafts.js";
import { Stopwatch } from "./stopwatch.js";
import { inviteSwitches, scanMessages, takeLinkSettings } from "./switch_use.js";
import { TaskFeed } from "./task_feed.js";

const ASK_AGAIN_MS = 1500;
const DOUBLE_PRESS_MS = 400;
const BEFORE_SESSION_MS = 2000;
const REFUSALS = {
  link_expired: "This link has expired",
  link_revoked: "This link has been closed",
};

const ENDINGS = {
  finished: "Thank you, you have finished",
  nothing_left: "There are no more tasks",
  stopped: "No more tasks can be given to you",
};

const { batch, token } = byId("job").dataset;
const stopwatch = new Stopwatch();
let isOver = false;

/** Replace the editor with a message and, of the controls that can go with one, those named. */
function tell(title, text, ...controls) {
  if (isOver) return;
  const isNew = byId("interlude").hidden || byId("interlude-title").textContent !== title;
  showEditor(false);
  setText("interlude-title", title);
  setText("interlude-text", text);
  for (const id of ["name-form", "completion", "return", "finish", "try-again", "resume", "use-pointer"]) byId(id).hidden = !controls.includes(id);
  if (isNew) byId("interlude-title").focus();
}

function end(...message) {
  tell(...message);
  isOver = true;
}

function showEditor(shown) {
  byId("interlude").hidden = shown;
  for (const id of ["editor", "help", "stop"]) byId(id).hidden = !shown;
  all("dialog[open]")[0]?.close();
}

function showConnection(isConnected) {
  setText("connection", isConnected ? "" : "No connection. Your work is safe, and will be sent.");
}

function refuse(error) {
  if (token && error.code === "unauthorized") end("This link does not work", "Check that you have all of it, or ask for a new one.");
  else end(REFUSALS[error.code] ?? "No task can be given", error.message);
  if (error.status === undefined) throw error;
}

async function readLink(worker) {
  const link = await persist(() => get(withQuery("/v1/link", { worker })), () => showConnection(false));
  showConnection(true);
  return link;
}

/** The worker's id from the address. Someone who has none gives a name, which is then put there. */
async function identify(parameter, isFromPlatform) {
  const address = new URL(location.href);
  const given = address.searchParams.get(parameter)?.trim();
  if (given) return given;
  if (isFromPlatform) {
    const message = `This address should carry your id as “${parameter}”. Open it from the site that offered you the work.`;
    throw Object.assign(new Error(message), { status: 422 });
  }
  tell("Ready to annotate?", "Use the same name each time, so that your work is counted together.", "name-form");
  byId("name").value ||= lastName.read() ?? "";
  byId("name").focus();
  byId("name").select();
  // “ana” is the “Ana” who was here before, and not a second person to pay.
  const spell = ({ name }) => post("/v1/tasks/worker", { worker: name.trim(), batch: batch || undefined });
  const { worker } = await new Promise((resolve) => onSubmit("name-form", (form) => spell(form).then(resolve)));
  lastName.write(worker);
  address.searchParams.set(parameter, worker);
  history.replaceState(history.state, "", address);
  return worker;
}

function complete({ ending, closed, answered, completion_code: code, redirect_url: url }, unsent) {
  setText("tally", `${answered} done`); // the page's own count includes answers that were not kept
  byId("code").value = code ?? "";
  if (url) byId("return").href = url;
  const title = ending === "nothing_left" ? (REFUSALS[`link_${closed}`] ?? ENDINGS[ending]) : ENDINGS[ending];
  const text = [
    answered > 0 && (ending === "stopped" ? "Too many of your answers failed a check. Those that you gave are on record." : "Your work has been saved."),
    unsent > 0 && `The link was closed before your last ${unsent > 1 ? `${unsent} answers` : "answer"} arrived, so that was not kept.`,
    code && "Enter this code on the site that sent you here.",
  ];
  end(title, text.filter(Boolean).join(" "), code && "completion", url && "return");
  if (url && !unsent) location.assign(url);
}

async function work() {
  if (token) useToken(token);
  let link = token ? await readLink() : null;
  const isPaid = Boolean(link?.tasks_per_worker);
  const worker = await identify(link?.worker_parameter ?? "worker", isPaid);
  if (link) link = await readLink(worker);

  let entry, finishTask, lookAgain;
  // However a link ends, the worker may have earned a code.
  const close = async (error) => {
    feed.isStopped = true;
    if (!link || !error.code?.startsWith("link_")) return refuse(error);
    complete(await readLink(worker), error.code === "link_revoked" ? drafts.unsent.length : 0);
  };
  const drafts = new Drafts(`${token || batch}:${worker}`, () => {
    feed.isStopped = true;
    end("This work is open in another tab", "Carry on there, or continue here.", "resume");
  });
  if (link) drafts.answered = link.answered + drafts.unsent.length;
  const switchSettings = takeLinkSettings();
  if (switchSettings) Object.assign(drafts, { usesSwitches: true, switchSettings });
  drafts.save();
  const request = { worker, batch: batch || undefined };
  const feed = new TaskFeed(drafts, request, stopwatch, {
    connected: showConnection,
    notice: (text) => editor.notify(text),
    lost() {
      if (!byId("editor").hidden) editor.notify("That task is no longer yours, so here is another.");
      finishTask?.(null);
    },
    closed: (error) => close(error).catch(refuse),
  });
  const record = (edits = entry.edits) => {
    Object.assign(entry, { edits, seconds: stopwatch.read() });
    drafts.save();
  };
  const editor = new Editor({
    onChange: record,
    onAnswer: (answer) => {
      record();
      finishTask(answer);
    },
  });
  addEventListener("pagehide", () => byId("editor").hidden || record());
  byId("stop").addEventListener("click", () => {
    record();
    feed.rest();
    end("You are taking a break", "What you have done so far is saved.", "resume");
  });

  byId("finish").addEventListener("click", ({ target }) => attempt(target, "finish-problem", async () => {
    const progress = await post("/v1/link/finish", { worker }).finally(lookAgain);
    complete(progress, drafts.unsent.length);
    feed.rest();
  }));
  byId("try-again").addEventListener("click", () => {
    drafts.givenUp = [];
    lookAgain();
  });

  const useSwitches = () => {
    record();
    drafts.usesSwitches = true;
    finishTask(null);
  };
  let askedAt = 0;
  const askAboutSwitches = () => {
    askedAt = performance.now();
    byId("switches-drawing").hidden = !entry.edits.length;
    byId("switches-dialog").showModal();
  };
  byId("use-switches").addEventListener("click", () => (entry.edits.length ? askAboutSwitches() : useSwitches()));
  byId("switches-dialog").addEventListener("close", () => editor.focus());
  byId("switches-confirm").addEventListener("click", (event) => {
    const isSecondPress = !event.detail && performance.now() - askedAt < DOUBLE_PRESS_MS;
    if (isSecondPress) event.preventDefault();
    else useSwitches();
  });
  byId("use-pointer").addEventListener("click", () => {
    drafts.usesSwitches = false;
    drafts.save();
    location.reload();
  });
  inviteSwitches(!drafts.held[0]?.edits.length, askAboutSwitches);
  scanMessages(() => drafts.usesSwitches);

  /** Whether the browser is now leaving for the task's session. */
  const openSession = async () => {
    const wasAsked = !byId("editor").hidden;
    tell(entry.isInSession ? "Going back to your task" : "Opening the next task", "You will answer it with yes and no.", "use-pointer");
    if (!wasAsked) await pause(BEFORE_SESSION_MS);
    const url = !isOver && (await feed.handOver(entry));
    if (!url) return false;
    const address = Object.assign(new URL(url), { search: drafts.switchSettings });
    drafts.switchSettings = "";
    drafts.save();
    location.assign(address);
    return true;
  };

  while (!isOver) {
    const quota = link?.tasks_per_worker;
    setText("tally", quota ? `${Math.min(quota, drafts.answered)} of ${quota} done` : `${worker} · ${drafts.answered} done`);
    // A task that is ready replaces the last one with nothing shown in between.
    const slow = byId("editor").hidden ? null : setTimeout(() => tell("One moment…", "Saving your work and fetching a task."), 150);
    byId("editor").inert = true;
    const next = await feed.next().catch((error) => ({ error }));
    clearTimeout(slow);
    if (isOver) return;

    if (next?.entry) {
      ({ entry } = next);
      if (drafts.usesSwitches) {
        if (await openSession()) return;
        continue;
      }
      entry.isInSession = false;
      byId("editor").inert = false;
      showEditor(true);
      editor.open(entry.task, { picture: next.picture, edits: entry.edits, assist: feed.assistFor(entry) });
      stopwatch.start(entry.seconds);
      const answer = await new Promise((resolve) => (finishTask = resolve));
      if (answer) feed.answer(entry, answer);
      continue;
    }
    if (link) link = await readLink(worker);
    // A team's link gives no code, and its page keeps looking in case the batch is topped up.
    const isLasting = link && !(link.completion_code || link.redirect_url || link.closed || link.answered || next?.error);
    if (link?.finished && !isLasting) return complete(link, drafts.unsent.length);
    if (next?.error) throw next.error;
    if (feed.hasOnlyGivenUp) {
      // Looking means leasing, which would keep these tasks from the people who could do them.
      tell("Only tasks that you gave up are left", "They are there for someone else to do.", "try-again", "use-pointer", link && "finish");
      await new Promise((resolve) => (lookAgain = resolve));
      continue;
    }
    if (feed.isFinished) tell("There are no more tasks", "Everything has been saved. You can close this page.");
    else tell("Waiting for the next task", "The computer may be learning from the last answers. This page keeps looking.", drafts.usesSwitches && "use-pointer", link && "finish");
    await pause(feed.isFinished ? 4 * ASK_AGAIN_MS : ASK_AGAIN_MS);
  }
}

byId("help").addEventListener("click", () => byId("help-dialog").showModal());
byId("resume").addEventListener("click", () => location.reload());
// A page restored from the browser's memory holds tasks that it has long since given up.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
byId("copy-code").addEventListener("click", ({ target }) => copyFrom(byId("code"), target));
work().catch(refuse);
