// Each way in which a request can end short of a whole answer: how it looks, and what to do about it.

import { button, el } from "./dom.js";
import { icon } from "./icons.js";

// Title, icon, tone and advice.
const STATES = {
  empty: [
    "No rows match",
    "tray",
    "neutral",
    "The answer is complete: within its scope and before its cutoff, nothing matches. Check the filters and the window, or choose a later snapshot.",
  ],
  "cut-short": [
    "Cut short: these are not all the rows",
    "scissors",
    "amber",
    "Do not add these rows up. Filter or aggregate, choose a shorter window, or raise your row limit if you set one. A download holds only these rows too.",
  ],
  "timed-out": [
    "Timed out",
    "clock",
    "orange",
    "There is no partial answer. Choose a shorter window, narrow the scope, or filter before joining and sorting.",
  ],
  "too-large": [
    "Too much for one request",
    "clock",
    "orange",
    "There is no partial answer. Ask for less: a shorter window, a narrower scope or fewer columns.",
  ],
  busy: ["Too busy just now", "hourglass", "blue", "Nothing is wrong with the request. Wait a moment, then try again."],
  denied: [
    "Access denied",
    "lock",
    "red",
    "This says nothing about whether such rows exist. Keep to your own tables and scope, or ask whoever keeps the policy for a wider grant.",
  ],
  refused: [
    "Refused",
    "shield",
    "violet",
    "It could do harm or give a misleading answer. Change it as the message says.",
  ],
  invalid: ["The request has a mistake", "pencil", "rose", "Correct it and try again."],
  missing: [
    "The data is not there",
    "gap",
    "slate",
    "This is not an empty answer. Choose another snapshot, or ask an auditor or the operator to build this one.",
  ],
  unanswered: ["No answer to this question", "question", "blue", "Put it another way, choose a report, or write SQL."],
  failed: ["Not completed", "cross", "red", "Try again. If it goes on, tell the server's operator."],
};
const STATE_OF_CODE = {
  timeout: "timed-out",
  memory: "too-large",
  token_budget: "too-large",
  busy: "busy",
  rate_limited: "busy",
  too_many_at_once: "busy",
};
const STATE_OF_OUTCOME = {
  incomplete: "cut-short",
  denied: "denied",
  rejected: "refused",
  invalid: "invalid",
  missing_data: "missing",
  needs_clarification: "unanswered",
};
const ADVICE_OF_CODE = {
  missing_parameter: "Fill in its field above, and run it again.",
  narrowing_needed: "Choose one value under “Scope and limits”, and run it again.",
  window_needed: "Fill in “From” and “To” above, and run it again.",
  window_unused: "Compare a time with :start_utc and :end_utc, or clear “From” and “To”.",
  not_signed_in: "The session had ended. Try again now that you are signed in.",
  unreachable: "Check your connection and that the server is running, then try again.",
  unknown_query: "Check that the link is whole, and that it is for this server.",
  not_your_query: "Ask its sender for the question or the SQL, and run that under your own grant.",
  nothing_to_replay: "Only a request that gave rows can be replayed.",
  already_built: "Find it in the timeline.",
};
const WORTH_RETRYING = ["busy", "failed"];
const CALM_NOTICES = ["dates_resolved", "cutoffs_chosen", "readings_agree", "candidates_agree", "no_summary"];
// The states say these already.
const NOTICES_OF_STATES = ["empty_result", "row_limit", "byte_limit"];

/** The name of a reply's state, or null for a whole answer with rows. */
export function stateOf({ outcome, error, rows }) {
  if (outcome === "ok") return rows?.length === 0 ? "empty" : null;
  if (error?.code === "not_signed_in") return "failed";
  return STATE_OF_CODE[error?.code] ?? STATE_OF_OUTCOME[outcome] ?? "failed";
}

export const stateTitle = (reply) => STATES[stateOf(reply)]?.[0];

/** A server's message, without its examples for the command line, and with `code` set apart. */
export const messageParts = (message) =>
  message
    .replace(/,? as in --(param|narrow) \S+=VALUE/g, "")
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? el("code", part) : part));

export function callout({ name, title, symbol, tone }, ...children) {
  const titled = el("h2", { tabindex: -1 }, title);
  return el(
    `section.callout.tone-${tone}`,
    { "data-state": name },
    icon(symbol),
    el("div.stack.tight", titled, children),
  );
}

/** `steps` are controls for going on. `retry` is offered only where the same request may yet succeed. */
export function stateCallout(reply, { retry, steps, advice } = {}) {
  const name = stateOf(reply);
  const [title, symbol, tone, usualAdvice] = STATES[name];
  const cause = reply.error ?? reply.notices?.find((notice) => NOTICES_OF_STATES.includes(notice.code));
  const message = cause?.message.replace(/^No rows match\.\s*/, "");
  const again = retry && WORTH_RETRYING.includes(name) && button("Try again", retry);
  return callout(
    { name, title, symbol, tone },
    message && el("p.message", messageParts(message)),
    el("p", el("strong", "What to do: "), ADVICE_OF_CODE[cause?.code] ?? advice ?? usualAdvice),
    (again || steps) && el("div.row.steps", again, steps),
    reply.error && el("p.hint", "Code: ", el("code", reply.error.code)),
  );
}

export function noticeList(notices = []) {
  const items = notices
    .filter(({ code }) => !NOTICES_OF_STATES.includes(code))
    .map(({ code, message }) => {
      const isCalm = CALM_NOTICES.includes(code);
      return el(
        `li.tone-${isCalm ? "neutral" : "amber"}`,
        icon(isCalm ? "info" : "warning"),
        el("span", messageParts(message)),
      );
    });
  return items.length > 0 && el("ul.notices", { "aria-label": "Notices" }, items);
}
