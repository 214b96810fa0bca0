import { ApiError, newKey, persist, post } from "../shared/api.js";
import { attempt, byId, element, onSubmit, setText } from "../shared/dom.js";
import { count, number } from "./format.js";
import { droppedFiles, inParallel, upload } from "./uploads.js";

const NAMES_SHOWN = 8;
const { suffixes, maxImages } = byId("batch-form").dataset;
const imageSuffixes = new Set(suffixes.split(" "));
const byPath = new Intl.Collator(undefined, { numeric: true }).compare;

/** `{file, path}` by identity. An upload adds the image's `id` and `name`, or else a `refusal`. */
const chosen = new Map();
const skipped = new Set();
let isUploading = false;

function isImage({ file, path }) {
  const isHidden = path.includes("/.") || file.name.startsWith("._");
  const suffix = file.name.slice(file.name.lastIndexOf(".")).toLowerCase();
  // The server judges a file that was chosen by itself, whatever it is called.
  return !isHidden && (imageSuffixes.has(suffix) || !path.includes("/"));
}

/** The one folder that holds all the files, or "". */
function commonFolder(entries) {
  const folder = entries[0]?.path.match(/^[^/]*\//)?.[0] ?? "";
  return entries.every(({ path }) => path.startsWith(folder)) ? folder : "";
}

/** A file's size and date are read from disk while the page waits, so only namesakes are compared. */
function identityOf({ file, path }) {
  const stamp = ({ size, lastModified }) => `${size}/${lastModified}`;
  const namesake = chosen.get(path)?.file;
  return namesake && stamp(namesake) !== stamp(file) ? `${path}/${stamp(file)}` : path;
}

function add(found) {
  for (const entry of found) {
    const identity = identityOf(entry);
    if (!isImage(entry)) skipped.add(entry.path);
    else if (!chosen.has(identity)) chosen.set(identity, entry);
  }
  showChosen();
}

function showChosen() {
  const entries = [...chosen.values()];
  const some = (paths) => paths.slice(0, NAMES_SHOWN).join(", ") + (paths.length > NAMES_SHOWN ? ", …" : "");
  byId("chosen").hidden = !entries.length && !skipped.size;
  setText("chosen-count", count(entries.length, "image"));
  setText("chosen-names", some(entries.map(({ path }) => path)));
  setText("chosen-skipped", skipped.size ? `Left out ${count(skipped.size, "other file")}: ${some([...skipped])}` : "");
  byId("name").placeholder = commonFolder(entries).slice(0, -1).slice(0, byId("name").maxLength);

  const refused = entries.filter(({ refusal }) => refusal).sort((a, b) => byPath(a.path, b.path));
  const lines = refused.map(({ path, refusal }) => element("li", {}, `${path}: ${refusal}`));
  byId("refused").hidden = !refused.length;
  setText("refused-count", `${count(refused.length, "file")} could not be used`);
  byId("refused-files").replaceChildren(...lines);
  const isDecided = refused.length && entries.every(({ id, refusal }) => id || refusal) && refused.length < entries.length;
  setText("create", isDecided ? `Continue with ${count(entries.length - refused.length, "image")}` : "Upload and continue");
}

async function uploadAll(entries, folder) {
  let done = 0;
  const showProgress = (trouble) => {
    Object.assign(byId("upload-progress"), { max: entries.length, value: done });
    const status = `Uploaded ${number(done)} of ${number(entries.length)}`;
    setText("upload-status", trouble ? `${status}. ${trouble.message} Trying again…` : status);
  };
  showProgress();
  await inParallel(entries, async (entry) => {
    try {
      const name = entry.path.slice(folder.length);
      Object.assign(entry, { name, id: await upload(entry.file, name, showProgress) });
    } catch (error) {
      if (error.status !== 413 && error.status !== 422) throw error;
      Object.assign(entry, { id: null, refusal: error.message });
    }
    done++;
    showProgress();
  });
}

function batchRequest(form, images) {
  const prices = Object.entries(form).filter(([name]) => name.startsWith("price-"));
  const hasControl = form.strategy === "adaptive" || form.redundancy > 1 || form.score_workers;
  return {
    images,
    start: false,
    budget: { seconds: 0 },
    name: form.name.trim() || byId("name").placeholder || undefined,
    category: form.category.trim() || undefined,
    instruction: form.instruction.trim(),
    strategy: form.strategy,
    method: form.method || undefined,
    hourly_rate: Number(form.hourly_rate) || undefined,
    control: hasControl ? { redundancy: Number(form.redundancy), score_workers: Boolean(form.score_workers) } : undefined,
    prices: Object.fromEntries(prices.map(([name, seconds]) => [name.slice("price-".length), Number(seconds)])),
  };
}

function setUploading(uploading) {
  isUploading = uploading;
  byId("inputs").disabled = uploading;
  byId("uploading").hidden = !uploading;
}

onSubmit("batch-form", async (form) => {
  const entries = [...chosen.values()].sort((a, b) => byPath(a.path, b.path));
  if (entries.length > maxImages) {
    throw new ApiError(413, "too_large", `A batch holds at most ${count(Number(maxImages), "image")}. Split the folder.`);
  }
  const folder = commonFolder(entries);
  // Once a second folder has been added, the images of the first need their folder's name too.
  const fresh = entries.filter(({ path, name, refusal }) => !refusal && name !== path.slice(folder.length));
  setUploading(true);
  try {
    await uploadAll(fresh, folder);
    // The operator sees what was refused before going on without it.
    if (fresh.some(({ refusal }) => refusal)) return;
    const images = entries.flatMap(({ id }) => id ?? []);
    if (!images.length) throw new ApiError(422, "invalid_input", "Add at least one image.");
    const key = newKey();
    const batch = await persist(() => post("/v1/batches", batchRequest(form, images), { key }));
    isUploading = false;
    location.replace(`/batches/${batch.id}`);
  } finally {
    setUploading(false);
    showChosen();
  }
});

for (const source of ["files", "folder"]) {
  const input = byId(source);
  byId(`choose-${source}`).addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    add([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
    input.value = "";
  });
}
byId("remove-all").addEventListener("click", () => {
  chosen.clear();
  skipped.clear();
  showChosen();
});
// The paper's two strategies test nobody, unless asked to.
byId("strategy").addEventListener("change", ({ target }) => (byId("score_workers").checked = target.value === "adaptive"));
// A field that is not valid cannot be pointed out while it is folded away.
byId("batch-form").addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

// The whole window takes a drop, since a near miss would leave the page to show the file.
addEventListener("dragover", (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
});
addEventListener("dragleave", () => byId("drop").classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  if (isUploading) return;
  attempt(byId("create"), "batch-form-problem", async () => add(await droppedFiles(event.dataTransfer)));
});
addEventListener("beforeunload", (event) => isUploading && event.preventDefault());
