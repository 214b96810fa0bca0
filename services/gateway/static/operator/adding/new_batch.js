// The form that makes a batch: its images, what to find in them, and on what terms.

import { call, get } from "../../shared/api.js";
import { all, byId, element, onSubmit, setText } from "../../shared/dom.js";
import { batchName } from "../format.js";
import { Intake, refusal, send } from "./intake.js";

const form = byId("batch-form");
const intake = new Intake("Upload and continue", () => {
  // Annotations that come with the images are most likely meant to be used.
  if (!isGoalChosen) form.elements.goal.value = intake.files.annotationFiles.likeliest === null ? "one" : "file";
  show();
});
let isGoalChosen = false;

/** One of the words in the template's `data-ways`. */
const wayOf = ({ goal, start_from: start }) => (goal === "examples" ? start : goal);

function show() {
  const way = wayOf({ goal: form.elements.goal.value, start_from: byId("start_from").value });
  for (const part of all("[data-ways]")) part.hidden = part.disabled = !part.dataset.ways.split(" ").includes(way);
  intake.want({ file: "objects", marked: "examples" }[way] ?? null);
  byId("name").placeholder = intake.files.folder.slice(0, -1).slice(0, byId("name").maxLength);
}

async function listFinders() {
  const { batches } = await get("/v1/batches?limit=200");
  const learned = batches.filter(({ finder }) => finder?.revision);
  const option = (batch) => element("option", { value: batch.id }, `${batchName(batch)} (${batch.categories.slice(0, 4).join(", ")})`);
  if (learned.length) byId("finder_batch").replaceChildren(...learned.map(option));
}

function classesIn(text) {
  const names = [...new Set(text.split(/[,\n]/).map((name) => name.trim()).filter(Boolean))];
  if (!names.length) throw refusal("Name at least one class.");
  if (names.some(({ length }) => length > byId("category").maxLength)) throw refusal("A class’s name is too long. Put commas between the names.");
  return names;
}

async function base64Of(file) {
  const reader = new FileReader();
  await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsDataURL(file));
  if (reader.error) throw refusal(`${file.name} cannot be read. Choose it again.`);
  return String(reader.result).replace(/^.*?base64,/, "");
}

/** What each way of saying what to find adds to the request. */
const WANTED = {
  one: ({ strategy, method }) => ({ strategy, method: method || undefined }),
  names: ({ classes }) => ({ detector: true, categories: classesIn(classes) }),
  people: ({ classes }) => ({ objects: "all", categories: classesIn(classes) }),
  marked: () => ({}),
  batch: ({ finder_batch: batch }) => ({ finder: { batch } }),
  saved: async ({ finder_file: file }) => ({ finder: { file: await base64Of(file) } }),
  file: ({ find_missed: findsMissed }) => ({ kinds: findsMissed ? form.dataset.kinds.split(" ") : undefined }),
};

async function termsOf(fields) {
  const prices = Object.entries(fields).filter(([name]) => name.startsWith("price-"));
  const hasControl = (fields.strategy ?? "adaptive") === "adaptive" || fields.redundancy > 1 || fields.score_workers;
  return {
    ...(await WANTED[wayOf(fields)](fields)),
    start: false,
    budget: { seconds: 0 },
    name: fields.name.trim() || byId("name").placeholder || undefined,
    category: fields.category?.trim() || undefined,
    instruction: fields.instruction.trim(),
    hourly_rate: Number(fields.hourly_rate) || undefined,
    control: hasControl ? { redundancy: Number(fields.redundancy), score_workers: Boolean(fields.score_workers) } : undefined,
    prices: Object.fromEntries(prices.map(([name, seconds]) => [name.slice("price-".length), Number(seconds)])),
  };
}

onSubmit("batch-form", async (fields) => {
  const terms = await termsOf(fields);
  await intake.submit(async ([first, ...rest]) => {
    const { id } = await send("/v1/batches", { ...first, ...terms });
    try {
      for (const body of rest) await send(`/v1/batches/${id}/images`, body);
    } catch (error) {
      await call("DELETE", `/v1/batches/${id}`); // half a batch would pass for the whole
      throw error;
    }
    return `/batches/${id}`;
  });
});

for (const id of ["goals", "start_from"]) {
  byId(id).addEventListener("change", () => {
    isGoalChosen = true;
    show();
  });
}
// The paper's two strategies test nobody, unless asked to.
byId("strategy").addEventListener("change", ({ target }) => (byId("score_workers").checked = target.value === "adaptive"));
// A field that is not valid cannot be pointed out while it is folded away.
form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
show();
listFinders().catch((error) => setText("problem", error.message));
