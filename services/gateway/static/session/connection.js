// Keeps a session up to date. Moves go by plain requests, which are safe to repeat; changes come
// by WebSocket, or by polling for as long as no socket can be opened.

import { ApiError, get, pause, persist, post, useToken } from "../shared/api.js";

const RECONNECT_MS = 1000;

/** Orders a session's versions: replies and pushes can overtake each other. */
const age = ({ turn, state }) => 2 * turn + Number(state !== "thinking");

export class SessionLink {
  session = null;
  #token = null;

  constructor(id, { onChange, onConnection }) {
    this.path = `/v1/sessions/${encodeURIComponent(id)}`;
    this.onChange = onChange;
    this.onConnection = onConnection;
  }

  /** Never resolves. Rejects when the session is gone or may not be seen. */
  async follow() {
    this.#token = location.hash.slice(1) || (await this.#persist(() => post(`${this.path}/links`))).token;
    useToken(this.#token);
    for (;;) {
      this.#take(await this.#persist(() => get(this.path)), true);
      await this.#listen();
      await pause(RECONNECT_MS);
    }
  }

  async move(route, fields = {}) {
    const body = { question: this.session.turn, ...fields };
    this.#take(await this.#persist(() => post(`${this.path}/${route}`, body)), false);
  }

  async download(route, name = route) {
    const reply = await fetch(`${this.path}/${route}`, { headers: { Authorization: `Bearer ${this.#token}` } });
    if (!reply.ok) throw new ApiError(reply.status, "failed", (await reply.json()).error.message);
    const href = URL.createObjectURL(await reply.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async #persist(attempt) {
    const reply = await persist(attempt, () => this.onConnection(false));
    this.onConnection(true);
    return reply;
  }

  /** Resolves when the socket is lost. */
  #listen() {
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}${this.path}/stream`);
    socket.onopen = () => socket.send(JSON.stringify({ token: this.#token }));
    socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      this.onConnection(!message.error);
      if (!message.error) this.#take(message, true);
    };
    return new Promise((resolve) => {
      const drop = () => {
        removeEventListener("offline", drop);
        socket.onmessage = socket.onclose = null;
        socket.close();
        resolve(null);
      };
      socket.onclose = drop;
      addEventListener("offline", drop);
    });
  }

  #take(session, isLatest) {
    if (this.session && age(session) + Number(isLatest) <= age(this.session)) return;
    this.session = session;
    this.onChange(session);
  }
}
