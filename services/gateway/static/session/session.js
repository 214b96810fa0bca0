// The session page: which panel is open, and what each of its buttons does.

import { localUrl, persist } from "../shared/api.js";
import { Chooser } from "./chooser.js";
import { all, byId, element, setText } from "../shared/dom.js";
import { Mask } from "../shared/mask.js";
import { loadImage } from "../shared/overlay.js";
import { SessionLink } from "./connection.js";
import { orderGuide } from "./ellipse_order.js";
import { SessionPictures } from "./pictures.js";
import * as words from "./words.js";
import { bindSettings, changePace, changeSettings, isNewcomer, settings, takeLinkSettings } from "./switch_settings.js";

const CONVINCING_ODDS = 19;
const MOST_CONFIRMATIONS = 5;
const SLOW_MS = 500;

const link = new SessionLink(byId("controls").dataset.session, {
  onChange: receive,
  onConnection: (isUp) => setText("connection", isUp ? "" : "Reconnecting. Your answers are safe."),
});
const chooser = new Chooser(showSwitchHelp);

let pictures = null;
let pictured = null; // the id of the image that is shown, or being loaded
let overlay = null; // the panel that is open over the question or the result
let doubt = null; // what the "sure" panel asks about
let shownTurn = 0;
let isBusy = false;
let hasPointed = false;
let slowTimer = null;
let offered = ""; // names what the switches were last offered

const panelName = () => overlay ?? (link.session.state === "done" ? "done" : "question");
const isYesOrNo = () => ["question", "sure"].includes(panelName());

const ACTIONS = {
  yes: () => move("answers", { answer: true }),
  no: () => move("answers", { answer: false }),
  undo: () => move("undo"),
  practice: () => move("practice"),
  "end-practice": () => move("practice", { trials: 0 }),
  menu: () => open("menu"),
  finish: () => open("finish"),
  refine: () => open("finish"),
  switches: () => open("switches"),
  invitation: () => open("switches"),
  "mode-scan": () => useMode("scan"),
  "mode-press": () => useMode("press"),
  "mode-two": () => useMode("two"),
  "mode-step": () => useMode("step"),
  slower: () => pace(1),
  faster: () => pace(-1),
  back: () => open(null),
  accept: () => accept({}),
  sam: () => accept({ tool: "sam" }),
  grabcut: () => accept({ tool: "grabcut" }),
  "start-over": () => askIfSure("Start over from the first question?", () => move("start-over")),
  "give-up": () => askIfSure(link.session.objects.length ? "Stop here? The earlier objects are kept." : "Give up without a selection?", () => move("give-up")),
  sure: (isBySwitch) => (isBySwitch && ++doubt.agreed < doubt.needed ? render() : doubt.act()),
  mask: () => download("mask.png"),
  "cut-out": () => download("cut-out.png"),
  objects: () => download("export?format=coco", "coco.json"),
  "log-csv": () => download("log?format=csv", "log.csv"),
  "log-json": () => download("log?format=json", "log.json"),
  another: () => (link.session.categories.length && link.session.outcome !== "given_up" ? open("category") : move("next-object")),
  keep: (_, button) => move("next-object", { category: button.textContent }),
  "next-task": () => history.back(),
};

/** The actions that are hidden when false. */
function availability({ state, turn, question, outcome, estimate, task, objects, can_undo: canUndo }) {
  const isPractice = Boolean(question?.practice);
  const hasResult = Boolean(estimate && Mask.fromRle(estimate.mask).box) && outcome !== "given_up";
  const isFinal = Boolean(task) && !["leased", "lost"].includes(task.status);
  const isAdding = task?.kind === "find";
  return {
    invitation: turn === 1 && isNewcomer() && !hasPointed,
    "mode-step": settings.hasSecondSwitch, // with one switch there would be no way back
    undo: canUndo,
    finish: !isPractice && Boolean(estimate),
    sam: !isAdding,
    grabcut: !isAdding,
    practice: !isPractice,
    "end-practice": isPractice,
    "start-over": !isPractice && !isFinal,
    accept: state !== "done",
    refine: hasResult && !isFinal,
    another: !task,
    objects: objects.length > 0,
    "log-csv": !task,
    "log-json": !task,
    mask: hasResult,
    "cut-out": hasResult,
    "next-task": isFinal && history.length > 1,
  };
}

function open(panel) {
  overlay = panel;
  render();
}

function useMode(mode) {
  changeSettings({ mode });
  open(null);
}

function pace(steps) {
  changePace(steps);
  render();
}

/** One yes from an unreliable switch is no confirmation, so ask until the odds are convincing. */
function askIfSure(text, act) {
  const [missedYes, falseYes] = link.session.error_rates ?? [0.1, 0.1];
  const needed = Math.ceil(Math.log(CONVINCING_ODDS) / Math.log((1 - missedYes) / falseYes));
  doubt = { text, act, agreed: 0, needed: Math.min(Math.max(needed, 1), MOST_CONFIRMATIONS) };
  open("sure");
}

function accept(fields) {
  const act = () => move("accept", fields);
  // A tool's mask comes back as a question, so there is nothing to be sure of yet.
  return link.session.task && link.session.task.kind !== "find" && !fields.tool ? askIfSure("Send this selection? It cannot be taken back.", act) : act();
}

async function whileBusy(work) {
  isBusy = true;
  setText("failure", "");
  render();
  try {
    await work();
  } catch (error) {
    setText("failure", error.message);
  }
  isBusy = false;
  open(null);
}

const move = (route, fields) => whileBusy(() => link.move(route, fields));
const download = (...file) => whileBusy(() => link.download(...file));

function receive(session) {
  // A panel was opened on what was shown then, and another device may have moved on.
  if (session.turn !== shownTurn) overlay = null;
  shownTurn = session.turn;
  if (!pictured) {
    const choice = (name) => element("button", { type: "button", class: "choice", "data-action": "keep" }, name);
    byId("panel-category").append(...session.categories.map(choice));
  }
  if (session.image.id !== pictured) loadPicture(session.image);
  render();
}

/** A check goes from one image to another, and no question is offered before its own is there. */
async function loadPicture(image) {
  pictured = image.id;
  pictures?.close();
  pictures = null;
  const attempt = () =>
    loadImage(localUrl(image.url)).catch((error) => Promise.reject(Object.assign(error, { temporary: true })));
  const picture = await persist(attempt, (error) => setText("failure", `${error.message} Trying again.`));
  if (pictured !== image.id) return;
  setText("failure", "");
  pictures = new SessionPictures(picture, image);
  render();
}

function render() {
  const { session } = link;
  setText("notices", words.warnings(session));
  const isWaiting = isBusy || session.state === "thinking" || !pictures;
  byId("panels").setAttribute("aria-busy", isWaiting);
  if (isWaiting) {
    offer("", []);
    slowTimer ??= setTimeout(() => setText("status", "Working on it…"), SLOW_MS);
    return;
  }
  clearTimeout(slowTimer);
  slowTimer = null;

  const panel = panelName();
  const [eyebrow, headline, advice] = words.prompt(session, panel, doubt, settings);
  const texts = { eyebrow, headline, advice, status: words.lastAnswer(session), tally: words.tally(session), rates: words.rates(session) };
  for (const [id, text] of Object.entries(texts)) setText(id, text);
  byId("progress").value = session.progress;
  byId("standing").hidden = false;
  const practice = panel === "question" && session.question.practice;
  byId("cue").hidden = !practice;
  if (practice) setText("cue", practice.wanted ? "Yes" : "No");
  const isOrder = panel === "question" && session.question.kind === "order";
  [byId("order").hidden, byId("insets").hidden] = [!isOrder, isOrder];
  byId("estimate").parentElement.hidden = !session.estimate; // a check or a pick selects nothing
  byId("order").tBodies[0].replaceChildren(...(isOrder ? orderGuide(session.question) : []));
  showPanel(panel);
  pictures.show(session, panel !== "question");
}

function showPanel(name) {
  const panel = byId(`panel-${name}`);
  const hadFocus = byId("panels").contains(document.activeElement);
  const [available, caps] = [availability(link.session), words.keyCaps(settings)];
  for (const other of all(".panel")) other.hidden = other !== panel;
  for (const button of panel.querySelectorAll("button")) {
    button.hidden = available[button.dataset.action] === false;
    button.querySelector("kbd")?.replaceChildren(caps[button.dataset.signal] ?? "");
  }
  const buttons = [...panel.querySelectorAll("button:not([hidden])")];
  if (hadFocus && !buttons.includes(document.activeElement)) {
    // A focused Yes would take the key for no as well.
    if (isYesOrNo()) handBackToSwitches();
    else buttons[0]?.focus();
  }
  offer([name, link.session.turn, buttons.length, doubt?.agreed].join(), buttons);
}

/** A fresh estimate must not restart the scan or drop a press, so only a new choice is offered. */
function offer(name, buttons) {
  if (name === offered) return;
  offered = name;
  chooser.offer(buttons, buttons.find((button) => button.dataset.action === "invitation"));
}

function showSwitchHelp(isResting) {
  if (!offered) return;
  setText("switch-help", words.switchHelp(settings, isYesOrNo(), chooser.scans, isResting));
}

const handBackToSwitches = () => byId("headline").focus({ preventScroll: true });

byId("panels").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || !offered) return;
  if (event.detail > 0) handBackToSwitches(); // a helper's click must not leave the switches dead
  hasPointed ||= event.isTrusted;
  ACTIONS[button.dataset.action](!event.isTrusted, button);
});
byId("panels").addEventListener("highlight", ({ target }) => setText("highlighted", target.textContent));
addEventListener("keydown", ({ key }) => key === "Escape" && !byId("settings").open && handBackToSwitches());

// A renewed link differs only in its fragment, so pasting it loads nothing by itself.
addEventListener("hashchange", () => location.reload());

bindSettings();
takeLinkSettings();
byId("open-settings").addEventListener("click", () => {
  chooser.switches.enabled = false;
  byId("settings").showModal();
});
byId("settings").addEventListener("close", () => {
  chooser.switches.enabled = true;
  handBackToSwitches();
  offered = "";
  if (link.session) render();
});

link.follow().catch((error) => {
  offer("", []);
  clearTimeout(slowTimer);
  for (const node of all(".picture, #panels, #standing, #order")) node.hidden = true;
  const texts = { eyebrow: "", headline: "This session cannot be opened", advice: error.message, status: "", connection: "" };
  for (const [id, text] of Object.entries(texts)) setText(id, text);
});
