// The form that adds images to a batch, which goes on finding what it has been finding.

import { get } from "../../shared/api.js";
import { byId, onSubmit, setText } from "../../shared/dom.js";
import { batchName } from "../format.js";
import { everyRow } from "../requests.js";
import { Intake, send } from "./intake.js";

const address = `/batches/${encodeURIComponent(byId("batch-form").dataset.batch)}`;
const path = `/v1${address}`;
const intake = new Intake("Upload and add");
const identityOf = ({ name, digest }) => `${digest}/${name}`;

async function show() {
  const batch = await get(path);
  setText("heading", `Add images to ${batchName(batch)}`);
  if (batch.learns) {
    setText("about", "The computer looks for the same classes in them. If you add annotations, the images that they list are taken as finished examples.");
    intake.want("examples", true);
  } else if (batch.objects === "all") {
    setText("about", "This batch’s objects come from annotations, so add those too.");
    intake.want("objects");
  } else {
    setText("about", "The computer finds the main object in each.");
  }
}

const shown = show().catch((error) => setText("problem", error.message));

onSubmit("batch-form", async () => {
  await shown;
  const [{ counts }, members] = await Promise.all([get(path), everyRow(`${path}/images`, "images")]);
  const ids = new Map(members.map((member) => [identityOf(member), member.id]));
  const deliver = async (bodies) => {
    for (const body of bodies) await send(`${path}/images`, body);
    return address;
  };
  await intake.submit(deliver, { known: (record) => ids.get(identityOf(record)), heldItems: counts.items });
});
