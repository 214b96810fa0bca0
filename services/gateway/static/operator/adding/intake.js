// What making a batch and adding to one share: from the chosen files to the requests that bring them.

import { ApiError, newKey, persist, post } from "../../shared/api.js";
import { byId, element, setText } from "../../shared/dom.js";
import { count, number } from "../format.js";
import { ChosenFiles } from "./chosen_files.js";

/**
 * What an annotation file says: all the objects, or only some images' as examples.
 * @typedef {"objects" | "examples"} Use
 */

const FORMATS = { coco: "COCO", yolo: "YOLO", voc: "VOC", labelme: "labelme", labels: "Label images" };
const NOWHERE = "/";
const CLASSES_NAMED = 12;

export const refusal = (message) => new ApiError(422, "invalid_input", message);

/** Post until the server has it, once. */
export function send(path, body) {
  const key = newKey();
  return persist(() => post(path, body, { key }), (error) => setText("upload-status", `${error.message} Trying again…`));
}

export class Intake {
  files = new ChosenFiles(() => this.#noteFiles());
  /** @type {Use | null} */
  #use = null;
  #isOptional = false;
  /** What the server read, once the operator has been shown what was wrong with it. */
  #reading = null;
  #isPlaceChosen = false;

  /** `onFiles()` follows every change to the files. `label` is the button's while nothing is amiss. */
  constructor(label, onFiles = () => {}) {
    this.label = label;
    this.onFiles = onFiles;
    byId("place").addEventListener("change", () => {
      this.#isPlaceChosen = true;
      this.want(this.#use, this.#isOptional);
    });
    byId("choose-annotations").addEventListener("click", () => byId("files").click());
    addEventListener("beforeunload", (event) => byId("inputs").disabled && event.preventDefault());
    this.#listPlaces();
  }

  /** @param {Use | null} use */
  want(use, isOptional = false) {
    const place = byId("place").value;
    [this.#use, this.#isOptional, this.#reading] = [use, isOptional, null];
    this.files.place = use && place !== NOWHERE ? place : null;
    byId("annotations").hidden = !use;
    this.#show();
  }

  /**
   * Upload and read. Unless the operator must first see what is left out, hand `deliver` the request
   * bodies, and go to the address that it returns.
   * @param {(bodies: any[]) => Promise<string>} deliver
   * @param {{known?: (record: any) => string | undefined, heldItems?: number}} [batch] one that is added to
   */
  async submit(deliver, { known = () => undefined, heldItems } = {}) {
    this.#check();
    this.#setBusy(true);
    try {
      const bodies = await this.#gather(known, heldItems);
      if (!bodies) return;
      setText("upload-status", "Handing them over…");
      const address = await deliver(bodies);
      await this.files.discardAllBut(bodies.flatMap(({ images }) => images));
      this.#setBusy(false);
      location.replace(address);
    } finally {
      this.#setBusy(false);
      this.#show();
    }
  }

  #check() {
    const { images, place } = this.files;
    const most = Number(byId("batch-form").dataset.maxImages);
    if (!images.length) throw refusal("Add at least one image.");
    if (images.length > most) throw refusal(`At most ${count(most, "image")} can be added at once. Split the folder.`);
    if (this.#use && !this.#isOptional && place === null) throw refusal("Add the annotations too: drop in their file or folder.");
  }

  async #gather(known, heldItems) {
    const { files } = this;
    if (await files.upload(known)) return null;
    const images = files.images.filter(({ id }) => id);
    if (!images.length) throw refusal("None of these files can be used. Add at least one image.");
    if (files.place === null) return [{ images: images.map(({ id }) => id) }];
    if (!this.#reading) {
      setText("upload-status", "Reading the annotations…");
      byId("upload-progress").removeAttribute("value");
      const onTrouble = (error) => setText("upload-status", `${error.message} Trying again…`);
      this.#reading = await files.annotationFiles.read(files.place, images, heldItems, onTrouble);
      if (this.#faults.length) return null;
    }
    const { requests, unlisted } = this.#reading;
    if (this.#use === "objects") return requests;
    const examples = requests.map((body) => ({ ...body, examples: body.images, missing_images: [] }));
    return [...examples, { images: unlisted }].filter(({ images }) => images.length);
  }

  /** What the operator should know of the annotations before going on. */
  get #faults() {
    if (!this.#reading) return [];
    const { failed, failures, unlisted } = this.#reading;
    const leftOut = new Set(this.#use === "objects" ? unlisted : []);
    return [
      ...failures,
      ...(failed > failures.length ? [`And ${number(failed - failures.length)} more.`] : []),
      ...this.files.images.filter(({ id }) => leftOut.has(id)).map(({ name }) => `${name}: The annotations do not list it, so it is left out.`),
    ];
  }

  #noteFiles() {
    this.#listPlaces();
    this.want(this.#use, this.#isOptional);
    this.onFiles();
  }

  #listPlaces() {
    const { annotationFiles } = this.files;
    const { listed, folders } = annotationFiles.places;
    const [select, old] = [byId("place"), byId("place").value];
    const option = (place) => element("option", { value: place }, folders.has(place) ? `${place}/` : place || "All the files together");
    select.replaceChildren(element("option", { value: NOWHERE }, "None"), ...listed.map(option));
    this.#isPlaceChosen &&= old === NOWHERE || listed.includes(old);
    select.value = this.#isPlaceChosen ? old : (annotationFiles.likeliest ?? NOWHERE);
  }

  #setBusy(isBusy) {
    byId("inputs").disabled = isBusy;
    byId("uploading").hidden = !isBusy;
  }

  #show() {
    const { files } = this;
    const faults = this.#faults;
    files.show();
    byId("reading").hidden = !faults.length;
    byId("reading-faults").replaceChildren(...faults.map((fault) => element("li", {}, fault)));
    if (faults.length) {
      const { format, objects, images, categories } = this.#reading;
      const classes = categories.slice(0, CLASSES_NAMED).join(", ") + (categories.length > CLASSES_NAMED ? ", …" : "");
      setText("reading-summary", `${FORMATS[format]}: ${count(objects, "object")} in ${count(images, "image")}${classes && ` (${classes})`}. These cannot be used:`);
    }
    const { images } = files;
    const usable = images.filter(({ id }) => id).length;
    const isDecided = usable && usable < images.length && images.every(({ id, refusal }) => id || refusal);
    setText("create", faults.length ? "Continue without them" : isDecided ? `Continue with ${count(usable, "image")}` : this.label);
  }
}
