// One record of the audit log, with its replays a click away.

import { outcomeBadge } from "./answer.js";
import { scopeNodes } from "./coverage.js";
import { badge, disclosure, el, facts, sqlBlock } from "./dom.js";
import { counted } from "./numbers.js";
import { address } from "./router.js";
import { newerVersionOf } from "./state.js";
import { noticeList } from "./states.js";
import { daysInWords, localTime, windowDays } from "./time.js";
import { namedValues } from "./values.js";

export const KINDS = {
  ask: "Question",
  report: "Report",
  query: "SQL",
  replay: "Replay or download",
  feedback: "Marked wrong",
  diff: "Comparison",
  build: "Build",
  erasure: "Erasure",
  extract: "Extract",
};

const recordLink = (id) => el("a", { href: address(["audit"], { text: id }) }, el("code.id", id));

function details(record) {
  const { parameters, window: period } = record;
  return el(
    "div.stack.tight",
    facts(
      [
        ["Query id", el("code.id", record.query_id)],
        record.cutoff && ["Cutoff", localTime(record.cutoff)],
        period && ["Window", daysInWords(windowDays(period))],
        record.grants.length > 0 && ["Scope", scopeNodes(record.grants)],
        Object.keys(parameters).length > 0 && ["Parameters", namedValues(parameters)],
        record.report && ["Report", record.report],
        record.model && ["Model", record.model, record.attempt && `, attempt ${record.attempt}`],
        record.replay_of && ["Replay of", recordLink(record.replay_of)],
        record.marks_wrong && ["Marks as wrong", recordLink(record.marks_wrong)],
        record.result_digest && ["Digest of the rows", el("code.id", record.result_digest)],
      ],
      ".across",
    ),
    record.comment && el("p.message", record.comment),
    noticeList(record.notices),
    record.words_withheld && el("p.hint", "Its words are left out: its author could see more than you can now."),
    record.sql && sqlBlock(record.sql),
  );
}

function replayLinks({ query_id, row_count, marks_wrong, snapshot }) {
  const link = (label, id, against) => el("a.button.small", { href: address(["answer", id], { against }) }, label);
  if (marks_wrong) return link("Replay that answer", marks_wrong);
  const newer = newerVersionOf(snapshot);
  return (
    Number.isInteger(row_count) && [
      link("Replay", query_id),
      newer && link(`Replay beside v${newer.version}`, query_id, newer.snapshot),
    ]
  );
}

export function recordItem(record) {
  const words = record.words_withheld
    ? el("span.muted", "Words withheld")
    : record.comment || record.question || record.report || null;
  const notes = [
    KINDS[record.kind] ?? record.kind,
    record.snapshot,
    record.row_count !== null && counted(record.row_count, "row"),
    record.error_code,
  ];
  return el(
    "li.record",
    el("div.who", el("strong", record.user), el("time.hint", { datetime: record.at }, localTime(record.at))),
    el(
      "div.what",
      el(
        "p.clamped",
        words ?? (record.sql ? el("code", record.sql) : el("code.id", record.replay_of ?? record.query_id)),
      ),
      el("p.hint", notes.filter(Boolean).join(" · ")),
    ),
    el(
      "div.row.how",
      record.marks_wrong ? badge("Marked wrong", "red") : outcomeBadge(record.outcome),
      record.allow.map((rule) => badge(`${rule} overridden`, "amber")),
    ),
    el("div.row.replays", replayLinks(record)),
    disclosure("Details", details(record)),
  );
}
