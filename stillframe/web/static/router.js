// Places are in the address after "#", as in #/audit?text=x, so that links and the back button work.

import { queryText } from "./api.js";

let handedOver = null;

export const address = (parts, query) => `#/${parts.map(encodeURIComponent).join("/")}${queryText(query)}`;

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** The current place, with the draft that came along, if any. A draft is given out once. */
export function takeRoute() {
  const [, path, query] = /^#?\/?([^?]*)(.*)$/.exec(location.hash);
  const [screen, name = ""] = path.split("/").map(decoded);
  const draft = handedOver;
  handedOver = null;
  return { screen: screen || "ask", name, query: Object.fromEntries(new URLSearchParams(query)), draft };
}

/** A draft fills in the next screen's form. It stays out of the address, and so out of the browser's history. */
export function go(target, draft = null) {
  handedOver = draft;
  if (location.hash === target) window.dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = target;
}
