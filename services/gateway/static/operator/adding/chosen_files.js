// The files that have been dropped or chosen, and the uploading of the images among them.

import { attempt, byId, element, setText } from "../../shared/dom.js";
import { count, number } from "../format.js";
import { discard, inParallel } from "../requests.js";
import { AnnotationFiles, isText } from "./annotation_files.js";
import { droppedFiles, upload } from "./uploads.js";

/**
 * An upload adds the image's `id` and `name`, or else a `refusal`.
 * @typedef {{file: File, path: string, id?: string, name?: string, refusal?: string, isStack?: boolean}} Entry
 */

const NAMES_SHOWN = 8;
const imageSuffixes = new Set(byId("batch-form").dataset.suffixes.split(" "));
const { compare } = new Intl.Collator(undefined, { numeric: true });
const byPath = (a, b) => compare(a.path, b.path);
const isHidden = ({ path }) => /(^|\/)\./.test(path);
const some = (entries) => entries.slice(0, NAMES_SHOWN).map(({ path }) => path).join(", ") + (entries.length > NAMES_SHOWN ? ", …" : "");

/** The server judges a file that was chosen by itself, whatever it is called. */
function isPicture(/** @type {Entry} */ entry) {
  const suffix = entry.path.slice(entry.path.lastIndexOf(".")).toLowerCase();
  return !isHidden(entry) && (imageSuffixes.has(suffix) || !(entry.path.includes("/") || isText(entry)));
}

export class ChosenFiles {
  annotationFiles = new AnnotationFiles([], []);
  /** Where among them the annotations are, or null if none are wanted. */
  place = null;
  /** @type {Map<string, Entry>} */
  #entries = new Map();
  /** The ids of what this page has uploaded. */
  #uploaded = new Set();

  constructor(onChange) {
    this.onChange = onChange;
    for (const source of ["files", "folder"]) {
      const input = byId(source);
      byId(`choose-${source}`).addEventListener("click", () => input.click());
      input.addEventListener("change", () => {
        this.#add([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
        input.value = "";
      });
    }
    byId("remove-all").addEventListener("click", () => {
      this.#entries.clear();
      this.#add([]);
    });
    for (const id of ["plane", "plane-number"]) byId(id).addEventListener("input", () => this.#choosePlane());

    // The whole window takes a drop, since a near miss would leave the page to show the file.
    addEventListener("dragover", (event) => {
      event.preventDefault();
      byId("drop").classList.add("over");
    });
    addEventListener("dragleave", () => byId("drop").classList.remove("over"));
    addEventListener("drop", (event) => {
      event.preventDefault();
      byId("drop").classList.remove("over");
      if (byId("inputs").disabled) return;
      attempt(byId("create"), "batch-form-problem", async () => this.#add(await droppedFiles(event.dataTransfer)));
    });
  }

  /** The pictures, but for label images. */
  get images() {
    const labels = new Set(this.place === null ? [] : this.annotationFiles.labelImages(this.place));
    return this.annotationFiles.pictures.filter((picture) => !labels.has(picture));
  }

  /** The one folder that holds all the images, or "". */
  get folder() {
    const { images } = this;
    const folder = images[0]?.path.match(/^[^/]*\//)?.[0] ?? "";
    return images.every(({ path }) => path.startsWith(folder)) ? folder : "";
  }

  show() {
    const { images, place } = this;
    const used = new Set([...this.annotationFiles.pictures, ...(place === null ? [] : this.annotationFiles.texts)]);
    const skipped = [...this.#entries.values()].filter((entry) => !used.has(entry));
    const labels = this.annotationFiles.pictures.length - images.length;
    byId("chosen").hidden = !this.#entries.size;
    setText("chosen-count", count(images.length, "image") + (labels ? ` and ${count(labels, "label image")}` : ""));
    setText("chosen-names", some(images));
    setText("chosen-skipped", skipped.length ? `Left out ${count(skipped.length, "other file")}: ${some(skipped)}` : "");

    const refused = images.filter(({ refusal }) => refusal);
    byId("refused").hidden = !refused.length;
    setText("refused-count", `${count(refused.length, "file")} could not be used`);
    byId("refused-files").replaceChildren(...refused.map(({ path, refusal }) => element("li", {}, `${path}: ${refusal}`)));
    byId("planes").hidden = !images.some(({ isStack }) => isStack);
    byId("plane-number-field").hidden = byId("plane-number").disabled = byId("plane").value !== "one";
  }

  /**
   * Upload what has not been. `known(record)` is the id that an image has already, if it has one.
   * Returns whether a file was refused.
   */
  async upload(known) {
    const { folder } = this;
    // Once a second folder has been added, the images of the first need their folder's name too.
    const fresh = this.images.filter(({ path, name, refusal }) => !refusal && name !== path.slice(folder.length));
    let done = 0;
    const showProgress = (trouble) => {
      Object.assign(byId("upload-progress"), { max: fresh.length || 1, value: done });
      const status = `Uploaded ${number(done)} of ${number(fresh.length)}`;
      setText("upload-status", trouble ? `${status}. ${trouble.message} Trying again…` : status);
    };
    showProgress();
    await inParallel(fresh, async (/** @type {Entry} */ entry) => {
      try {
        const name = entry.path.slice(folder.length);
        const record = await upload(entry.file, name, entry.isStack && this.#plane, showProgress);
        this.#uploaded.add(record.id);
        Object.assign(entry, { name, id: known(record) ?? record.id });
      } catch (error) {
        if (error.status !== 413 && error.status !== 422) throw error;
        const isStack = error.code === "several_planes";
        // The rest of that message is about the command line.
        const refusal = isStack ? `${error.message.split(" Choose")[0]} Choose what to use of stacks, above.` : error.message;
        Object.assign(entry, { id: null, name: null, refusal, isStack: isStack || entry.isStack });
      }
      done++;
      showProgress();
    });
    return fresh.some(({ refusal }) => refusal);
  }

  /** Free what was uploaded and then not needed. */
  discardAllBut(ids) {
    const needed = new Set(ids);
    return discard([...this.#uploaded].filter((id) => !needed.has(id)));
  }

  get #plane() {
    return byId("plane").value === "one" ? String(byId("plane-number").valueAsNumber - 1) : byId("plane").value;
  }

  #choosePlane() {
    for (const entry of this.#entries.values()) if (entry.isStack) Object.assign(entry, { id: null, name: null, refusal: null });
    this.onChange();
  }

  /** A file's size and date are read from disk while the page waits, so only namesakes are compared. */
  #identityOf(/** @type {Entry} */ entry) {
    const { file, path } = entry;
    const stamp = ({ size, lastModified }) => `${size}/${lastModified}`;
    const namesake = this.#entries.get(path)?.file;
    return namesake && isPicture(entry) && stamp(namesake) !== stamp(file) ? `${path}/${stamp(file)}` : path;
  }

  /** An annotation file that is added again may have been corrected, so it takes the old one's place. */
  #add(/** @type {Entry[]} */ found) {
    for (const entry of found) {
      const identity = this.#identityOf(entry);
      if (!this.#entries.get(identity)?.id) this.#entries.set(identity, entry);
    }
    const entries = [...this.#entries.values()].sort(byPath);
    this.annotationFiles = new AnnotationFiles(entries.filter((entry) => isText(entry) && !isHidden(entry)), entries.filter(isPicture));
    this.onChange();
  }
}
