// What the session page says in each state.

import { Mask } from "../shared/mask.js";
import { inputLabel } from "./switch_settings.js";

const percent = (share) => `${Math.round(100 * share)}%`;

const ENDINGS = {
  confirmed: "Your object is selected",
  accepted: "Your object is selected",
  given_up: "You gave up on this one",
  failed: "The session stopped",
};
const DELIVERIES = {
  lost: "This task has gone to someone else. You can still finish it.",
  sending: "Sending your answer…",
  accepted: "Your answer has been received. Thank you.",
  late: "The task had gone to someone else. Your answer was kept, marked late.",
  gone: "The task no longer exists, so your answer was not used.",
  released: "The task has gone back for someone else to do.",
  failed: "Your answer could not be delivered.",
};

function questionAdvice({ question: { kind }, task, marked, answers }) {
  if (kind === "practice") return "Use your switch as you normally would. Slips are expected, and help.";
  if (kind === "order") return "Yes if its centre is in the bright part, no if in the dark. In the small frame, go by angle, then length, then width.";
  if (kind === "judge") return `${marked ? "Your object has the pink mark. " : ""}A question may come again, in case your answer was a slip.`;
  const mark = marked ? "Your object has the pink mark. " : "";
  if (kind === "confirm") return `${mark}You may be asked more than once, so that a slip cannot ${task ? "send it" : "end the session"}.`;
  if (task?.kind === "find") return "Keep in mind one object that was not highlighted.";
  return mark || answers > 0 ? mark : "Pick one object and keep it in mind. A wrong answer does no harm: later ones correct it.";
}

function purposeOf({ kind, marked, category }) {
  if (kind === "check") return "Check each outline";
  if (kind === "find") return "Check the outlines, then add what is missing";
  return `Select the ${marked ? "marked" : "main"} ${category}`;
}

/** The line above the headline, the headline, and the line below it. */
export function prompt(session, panel, doubt, { scanSeconds, longSeconds }) {
  const { question, outcome, task, answers, objects } = session;
  const ordinal = objects.length ? ` · Object ${objects.length + 1}` : "";
  const context = task ? ` · ${task.instruction || purposeOf(task)}` : ordinal;
  if (panel === "category") return ["Keeping it", "What is this object?", ""];
  if (panel === "menu") return ["Menu", "What would you like to do?", ""];
  if (panel === "switches") return ["Switches", "How do you want to answer?", `A scan step is ${scanSeconds} s, and a long press ${longSeconds} s.`];
  if (panel === "finish") return ["Finishing", "How should the edges be drawn?", ""];
  if (panel === "sure") {
    const again = doubt.agreed ? "Say yes once more, in case that was a slip." : "";
    return [`Are you sure? (${doubt.agreed + 1} of ${doubt.needed})`, doubt.text, again];
  }
  if (outcome === "given_up" && objects.length) return ["Finished", `You selected ${objects.length} ${objects.length === 1 ? "object" : "objects"}`, ""];
  const isSelection = outcome !== "confirmed" || (session.estimate && Mask.fromRle(session.estimate.mask).box);
  if (outcome) return [`Finished${context}`, isSelection ? ENDINGS[outcome] : "That is all", DELIVERIES[task?.status] ?? ""];
  const { practice } = question;
  const place = practice ? `Trial ${practice.trial} of ${practice.trials}` : `Question ${answers + 1}${context}`;
  return [place, question.text, questionAdvice(session)];
}

export function warnings({ notices, task, state }) {
  const isLost = task?.status === "lost" && state !== "done";
  return [...notices, ...(isLost ? [DELIVERIES.lost] : [])].join(" ");
}

export function lastAnswer({ last_answer: signal, state, turn }) {
  if (turn === 1) return "New to this? There is a practice round in the menu.";
  if (signal === null || state === "done") return "";
  if (signal === 0.5) return "Last answer: no decision";
  const certainty = Number.isInteger(signal) ? "" : ` (${percent(Math.max(signal, 1 - signal))} sure)`;
  return `Last answer: ${signal > 0.5 ? "yes" : "no"}${certainty}`;
}

export const tally = ({ answers }) => `${answers} ${answers === 1 ? "answer" : "answers"}`;

export function rates({ error_rates: errorRates }) {
  return errorRates ? `Allowing for slips in ${percent(errorRates[0])} of yeses and ${percent(errorRates[1])} of noes.` : "";
}

/** What to press for each signal. Empty where a highlight is used instead. */
export function keyCaps({ mode, select, next }) {
  if (mode === "two") return { select: inputLabel(select), next: inputLabel(next), menu: "Hold either" };
  return mode === "press" ? { select: "Long press", next: "Short press", menu: "Keep holding" } : {};
}

export function switchHelp({ mode, select, next }, isYesOrNo, scans, isResting) {
  if (scans) {
    return isResting ? `Scanning is resting. Press ${inputLabel(select)} to go on.` : `Press ${inputLabel(select)} when your choice lights up.`;
  }
  if (isYesOrNo && mode !== "step") return "";
  if (mode === "press") return "A short press moves to the next choice, and a long press selects it.";
  return `${inputLabel(next)} moves to the next choice, and ${inputLabel(select)} selects it.`;
}
