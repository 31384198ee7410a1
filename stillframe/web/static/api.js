// Talking to the server. Every call ends in a reply with an outcome, even if the network fails.

import { parse, stringify } from "./json.js";

// Another site can make the browser send our cookie, but not this header.
const FROM_OUR_PAGE = { "X-Stillframe-Page": "1" };
const UNREACHABLE = {
  outcome: "not_completed",
  error: { code: "unreachable", message: "No reply came from the server." },
};

/** Sends "ended" when the server no longer knows the session. */
export const sessionEvents = new EventTarget();
// Counts sign-ins, so that a late refusal of an old session does not end the new one.
let signIns = 0;

async function send(path, options = {}) {
  const sentIn = signIns;
  try {
    const response = await fetch(path, { ...options, headers: { ...FROM_OUR_PAGE, ...options.headers } });
    const name = /filename="(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
    if (response.ok && name) return { outcome: "ok", name, file: await response.blob() };
    const reply = parse(await response.text());
    if (response.status === 401 && sentIn === signIns) sessionEvents.dispatchEvent(new Event("ended"));
    return reply.outcome ? reply : UNREACHABLE;
  } catch {
    return UNREACHABLE;
  }
}

/** Leave out what is empty. */
export function queryText(query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const get = (path, query, signal) => send(path + queryText(query), { signal });

export const post = (path, body = {}, signal = undefined) =>
  send(path, { method: "POST", body: stringify(body), headers: { "Content-Type": "application/json" }, signal });

/** Trade a token for an HttpOnly cookie. The token is kept nowhere. */
export async function startSession(token) {
  if (!/^[!-~]+$/.test(token)) return { outcome: "denied", error: { code: "not_signed_in", message: "" } };
  const replying = send("/api/session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
  // Before, so that a wrong token is not taken for a session's end; after, for requests sent meanwhile.
  signIns++;
  const reply = await replying;
  signIns++;
  return reply;
}

/** Runs requests of which only the latest counts: an overtaken or cancelled one gives null. */
export class Latest {
  #running = null;

  async run(request) {
    this.cancel();
    const own = (this.#running = new AbortController());
    const reply = await request(own.signal);
    return own.signal.aborted ? null : reply;
  }

  cancel() {
    this.#running?.abort();
  }
}
