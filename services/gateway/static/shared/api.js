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

/** @type {Record<string, string>} */
let credentials = { "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").getAttribute("content") };

/** Make all later calls with a link's token in place of the operator's cookie. */
export function useToken(token) {
  credentials = { Authorization: `Bearer ${token}` };
}

/** The reply's `{body, headers}`. It sends an object or FormData, and `key` is an Idempotency-Key. */
export async function exchange(method, path, content, { key = "" } = {}) {
  const isUpload = content instanceof FormData;
  const headers = { ...credentials };
  if (key) headers["Idempotency-Key"] = key;
  if (content && !isUpload) headers["Content-Type"] = "application/json";

  let response, body;
  try {
    response = await fetch(path, {
      method,
      headers,
      body: isUpload ? content : JSON.stringify(content),
      signal: isUpload ? null : AbortSignal.timeout(REPLY_WAIT_MS),
    });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    body = response.status === 204 ? null : await (isJson ? response.json() : response.blob());
  } catch {
    throw new ApiError(0, "offline", "The server cannot be reached. Check your connection.");
  }
  if (response.ok) return { body, headers: response.headers };
  // A proxy in front of the gateway answers its own errors in HTML.
  const { code = "failed", message = `The server replied with status ${response.status}.` } = body.error ?? {};
  throw new ApiError(response.status, code, message);
}

/** The reply's JSON, a Blob for a file, or null for a 204. */
export const call = async (...request) => (await exchange(...request)).body;
export const get = (path) => call("GET", path);
export const post = (path, body = {}, options) => call("POST", path, body, options);

/** `path?name=value&...`, leaving out null values. */
export function withQuery(path, parameters) {
  return `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null))}`;
}

/** A signed image link on this page's own host, which may not be the server's public one. */
export function localUrl(url) {
  const { pathname, search } = new URL(url, location.href);
  return pathname + search;
}

/** A random Idempotency-Key. (`crypto.randomUUID` is missing on plain HTTP.) */
export function newKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** Resolves after `ms`, or as soon as the browser is back online. */
export function pause(ms) {
  return new Promise((resolve) => {
    const resume = () => {
      removeEventListener("online", resume);
      resolve(null);
    };
    addEventListener("online", resume);
    setTimeout(resume, ms);
  });
}

/** Repeat `attempt`, which must be safe to repeat, for as long as it fails for a temporary reason. */
export async function persist(attempt, onTrouble = (_error) => {}) {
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
