// Where the annotations lie among the chosen files. The server reads them.

import { byId } from "../../shared/dom.js";
import { postFiles } from "./uploads.js";

/** @import { Entry } from "./chosen_files.js" */

const MOST_PLACES = 200;
const TEXT = /\.(json|xml|txt|ya?ml|names|csv)$/i;
const MASK_FOLDER = /(^|\/)(\w*[_-])?(masks?|labels?|annotations?|gt|ground[ _-]?truth|segmentation(object|class)?)$/i;
const maskEndings = byId("batch-form").dataset.maskEndings.split(" ");

const stemOf = (path) => path.replace(/^.*\/|\.[^./]*$/g, "").toLowerCase();
const foldersOf = (path) => [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
const isWithin = (place) => (/** @type {Entry} */ { path }) => !place || path === place || path.startsWith(`${place}/`);
const isNamedAsMask = ({ path }) => maskEndings.some((ending) => stemOf(path).endsWith(ending));
const isJson = ({ path }) => /\.json$/i.test(path);

export const isText = ({ path }) => TEXT.test(path);

/** The deepest folder that holds all of these, or "". */
function homeOf(/** @type {Entry[]} */ entries) {
  return foldersOf(entries[0].path).findLast((folder) => entries.every(isWithin(folder))) ?? "";
}

/** A place is the path of a file or a folder, or "" for everything. */
export class AnnotationFiles {
  /** @param {Entry[]} texts @param {Entry[]} pictures */
  constructor(texts, pictures) {
    const stems = new Set(pictures.map(({ path }) => stemOf(path)));
    this.texts = texts;
    this.pictures = pictures;
    /** Those that describe the image whose name they share. */
    this.namesakes = texts.filter(({ path }) => /\.(json|xml|txt)$/i.test(path) && stems.has(stemOf(path)));
    this.documents = texts.filter((text) => isJson(text) && !stems.has(stemOf(text.path)));
    this.settings = texts.filter(({ path }) => /\.ya?ml$/i.test(path)).sort((a, b) => a.path.length - b.path.length);
  }

  get places() {
    const files = [...this.settings, ...this.documents].map(({ path }) => path);
    const folders = new Set([...this.texts, ...this.pictures].flatMap(({ path }) => foldersOf(path)));
    const shallowFirst = [...folders].sort((a, b) => foldersOf(a).length - foldersOf(b).length);
    const listed = [...files.slice(0, MOST_PLACES), ...shallowFirst.slice(0, MOST_PLACES), ""];
    return { listed: [...new Set([this.likeliest ?? "", ...listed])], folders };
  }

  /** Null if nothing looks like annotations. */
  get likeliest() {
    const { settings, namesakes, documents, pictures } = this;
    if (settings.length && namesakes.length) return settings[0].path;
    if (namesakes.length) return homeOf(namesakes);
    if (documents.length) return documents.length > 1 ? homeOf(documents) : documents[0].path;
    const folders = [...new Set(pictures.flatMap(({ path }) => foldersOf(path)))];
    const ofMasks = folders.filter((folder) => MASK_FOLDER.test(folder) && !pictures.every(isWithin(folder)));
    if (ofMasks.length) return ofMasks.find((folder) => folder.endsWith("Object")) ?? ofMasks[0];
    const masks = pictures.filter(isNamedAsMask);
    return masks.length && masks.length < pictures.length ? homeOf(masks) : null;
  }

  /** The pictures that are label images, if the annotations are at `place`. */
  labelImages(place) {
    if ([...this.namesakes, ...this.documents].some(isWithin(place))) return [];
    const inside = this.pictures.filter(isWithin(place));
    const named = inside.filter(isNamedAsMask);
    return named.length || inside.length === this.pictures.length ? named : inside;
  }

  /** What the server makes of them, with these uploaded images. `heldItems` are those of a batch that is added to. */
  async read(place, /** @type {Entry[]} */ images, heldItems, onTrouble) {
    const files = [...(await this.#textsFor(place)), ...this.labelImages(place)];
    const contents = {
      annotations: place || undefined,
      files: files.map(({ path, file }) => ({ path, size: file.size })),
      images: images.map(({ path, id }) => ({ path, id })),
      held_items: heldItems,
    };
    const form = new FormData();
    form.set("contents", new Blob([JSON.stringify(contents)]));
    form.set("files", new Blob(files.map(({ file }) => file)));
    return postFiles("/v1/imports", form, files.map(({ file }) => file), onTrouble);
  }

  /** Lists of classes and splits lie anywhere nearby, but other JSON may be huge and beside the point. */
  async #textsFor(place) {
    const document = this.documents.find(({ path }) => path === place);
    if (!document) return this.texts.filter((text) => !isJson(text) || isWithin(place)(text));
    const isResults = (await document.file.slice(0, 64).text()).trimStart().startsWith("[");
    return isResults ? this.documents : [document];
  }
}
