// What an answer covers. It is read from the result alone, never from the form.

import { disclosure, el, facts } from "./dom.js";
import { daysInWords, localTime, windowDays } from "./time.js";
import { namedValues, valueNode } from "./values.js";

const MOST_VALUES = 8;
const BASES = {
  stated: "as stated",
  inferred: "inferred from its latest event",
  carried_forward: "carried forward",
  reconstructed: "reconstructed from that dump",
};

const listed = (values) => values.map((value, index) => [index > 0 && ", ", valueNode(value)]);

function grantedValues(values) {
  if (values === "*") return el("em", "all");
  if (values.length <= MOST_VALUES) return listed(values);
  const rest = values.slice(MOST_VALUES);
  return [listed(values.slice(0, MOST_VALUES)), disclosure(`and ${rest.length} more`, listed(rest))];
}

/** Grants do not cross, so each is a group of its own. */
export function scopeNodes(scope) {
  const lines = (grant) =>
    Object.entries(grant).map(([name, values]) => el("div", el("span.muted", name), " ", grantedValues(values)));
  if (!scope.length) return "None";
  return scope.map((grant, index) =>
    el("div.grant", index > 0 && el("em.muted", "or"), lines(grant).length ? lines(grant) : "All rows"),
  );
}

export function coverage(result, classes = "") {
  const { time_zone: zone, window: period } = result;
  const sources = Object.entries(result.completeness).map(([source, { through, basis }]) =>
    el("div", `${source} through `, el("span.figure", localTime(through, zone)), el("div.hint", BASES[basis] ?? basis)),
  );
  const own = Object.entries(result.parameters).filter(([name]) => !/^(start|end|cutoff)_utc$/.test(name));
  const utc = period && { title: `From ${period.start_utc} until before ${period.end_utc}` };
  return el(
    `aside.coverage${classes}`,
    { "aria-label": `What this covers, on ${result.snapshot}` },
    el("h3.eyebrow", "What this covers"),
    facts([
      period
        ? [
            "Window",
            el("span", utc, daysInWords(windowDays(period, zone))),
            el("div.hint", "local dates, both included"),
          ]
        : ["Window", "None"],
      ["Cutoff", localTime(result.cutoff, zone), el("div.hint", result.cutoff)],
      ["Time zone", zone],
      ["Snapshot", result.snapshot],
      ["Scope", scopeNodes(result.scope)],
      ["Completeness", sources.length ? sources : "Not recorded"],
      own.length > 0 && ["Parameters, as stored", namedValues(Object.fromEntries(own))],
      ["Query id", el("code.id", result.query_id)],
    ]),
  );
}
