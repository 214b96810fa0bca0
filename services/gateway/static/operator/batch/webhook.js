// The latest messages to a batch's webhook, and what became of each.

import { get } from "../../shared/api.js";
import { element, setText } from "../../shared/dom.js";
import { badge, date, number } from "../format.js";
import { fillTable } from "../widgets.js";

const STATES = { pending: ["Being sent", "warning"], delivered: ["Delivered", "good"], failed: ["Given up", "error"] };

function outcome({ state, status, error, attempts, next_attempt_at: next }) {
  const again = state === "pending" && attempts > 0 && next && `Next try: ${date(next)}`;
  return element("span", { class: "hint" }, [error ?? (status && `Status ${status}`), again].filter(Boolean).join(" "));
}

export class Webhook {
  constructor(path) {
    this.path = path;
  }

  async update() {
    const { url, disabled, deliveries } = await get(`${this.path}/webhook`);
    const standing = disabled ? "It has replied that it is gone, so nothing more is sent." : deliveries.length ? "" : "There has been nothing to send yet.";
    setText("webhook-note", `Events go to ${url}. ${standing}`);
    fillTable("deliveries", deliveries.map((delivery) => [
      delivery.type,
      badge(...STATES[delivery.state]),
      outcome(delivery),
      number(delivery.attempts),
      date(delivery.created_at),
    ]));
  }
}
