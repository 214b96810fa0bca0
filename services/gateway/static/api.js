// Calls to the /v1 API, as the signed-in operator or as the holder of a link.

/** A refusal by the server or, with status 0, no reply at all. */
export class ApiError extends Error {
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** Whether the same call may succeed later. */
  get temporary() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

const REPLY_WAIT_MS = 60_000;
const LONGEST_PAUSE_MS = 5000;

let credentials = { "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content };

/** Make all later calls with a link's token in place of the operator's cookie. */
export function useToken(token) {
  credentials = { Authorization: `Bearer ${token}` };
}

/** The reply's JSON, or null for a 204. `body` is an object or FormData; `key` an Idempotency-Key. */
export async function call(method, path, body, { key } = {}) {
  const isUpload = body instanceof FormData;
  const headers = { ...credentials };
  if (key) headers["Idempotency-Key"] = key;
  if (body && !isUpload) headers["Content-Type"] = "application/json";

  let response, text;
  try {
    response = await fetch(path, {
      method,
      headers,
      body: isUpload ? body : JSON.stringify(body),
      signal: isUpload ? null : AbortSignal.timeout(REPLY_WAIT_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "offline", "The server cannot be reached. Check your connection.");
  }
  // A proxy in front of the gateway answers its own errors in HTML.
  const reply = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) return reply;
  const { code = "failed", message = `The server replied with status ${response.status}.` } = reply?.error ?? {};
  throw new ApiError(response.status, code, message);
}

export const get = (path) => call("GET", path);
export const post = (path, body = {}, options) => call("POST", path, body, options);

/** A random Idempotency-Key. (`crypto.randomUUID` is missing on plain HTTP.) */
export function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** Resolves after `ms`, or as soon as the browser is back online. */
export function pause(ms) {
  return new Promise((resolve) => {
    const resume = () => {
      removeEventListener("online", resume);
      resolve();
    };
    addEventListener("online", resume);
    setTimeout(resume, ms);
  });
}

/** Repeat `attempt`, which must be safe to repeat, for as long as it fails for a temporary reason. */
export async function persist(attempt, onTrouble = () => {}) {
  for (let wait = 500; ; wait = Math.min(2 * wait, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      if (!error.temporary) throw error;
      onTrouble(error);
      await pause(wait);
    }
  }
}
