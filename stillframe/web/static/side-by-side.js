// One request on two snapshots, with the rows that differ marked.

import { outcomeBadge, sqlDisclosure } from "./answer.js";
import { answerActions } from "./answer-actions.js";
import { coverage } from "./coverage.js";
import { checkbox, el, fill } from "./dom.js";
import { stringify } from "./json.js";
import { counted, isLabel, isNumber } from "./numbers.js";
import { snapshotNamed } from "./state.js";
import { callout, noticeList, stateCallout, stateOf } from "./states.js";
import { rowsTable, unitSwitch } from "./table.js";
import { snapshotLabel } from "./time.js";

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

/** The rows that have no twin among the others. A repeated row needs as many twins. */
function unmatched(rows, others) {
  const twins = grouped(others, stringify);
  return rows.filter((row) => !twins.get(stringify(row))?.pop());
}

/** For each side, its differing rows, each with the cells that differ from the one row that has its labels. */
function differences(columns, ...sides) {
  const lone = [unmatched(sides[0], sides[1]), unmatched(sides[1], sides[0])];
  const labelsOf = (row) =>
    stringify(row.filter((value, at) => !isNumber(value) || isLabel(columns[at] ?? { name: "" })));
  const groups = lone.map((rows) => grouped(rows, labelsOf));
  const cells = (row, side) => {
    const partners = groups[1 - side].get(labelsOf(row));
    if (partners?.length !== 1 || groups[side].get(labelsOf(row)).length !== 1) return [];
    return [...row.keys()].filter((at) => stringify(row[at]) !== stringify(partners[0][at]));
  };
  return lone.map((rows, side) => new Map(rows.map((row) => [row, cells(row, side)])));
}

function verdict(own, other, marks) {
  const count = `${counted(marks[0].size, "row")} only on ${own.snapshot}, and ${counted(marks[1].size, "row")} only on ${other.snapshot}.`;
  if (own.outcome !== "ok" || other.outcome !== "ok") {
    const why = el("p", `A side was cut short, so rows beyond the limit may differ too. Of those shown: ${count}`);
    return callout(
      { name: "undecided", title: "The comparison is not complete", symbol: "scissors", tone: "amber" },
      why,
    );
  }
  if (marks[0].size || marks[1].size) {
    return callout(
      { name: "differs", title: "The answers differ", symbol: "warning", tone: "amber" },
      el("p", `${count} They are marked ≠.`),
    );
  }
  const isReordered = own.matches && !other.matches;
  const title = isReordered ? "The same rows, in another order" : "Both snapshots give the same rows";
  return callout({ name: "same", title, symbol: "check", tone: "green" });
}

export function sideBySide(own, other, retry) {
  const sides = [own, other];
  const marks = other.rows && differences(own.columns, own.rows, other.rows);
  const tables = sides.map(() => el("div.optional"));
  const shown = { stored: false, onlyDiffering: false };

  function draw(change) {
    Object.assign(shown, change);
    sides.forEach((result, side) => {
      if (!result.rows?.length) return;
      const rows = shown.onlyDiffering ? [...marks[side].keys()] : result.rows;
      const options = { stored: shown.stored, marks: marks?.[side], label: `Rows on ${result.snapshot}` };
      fill(tables[side], rowsTable({ columns: result.columns, rows }, options));
    });
  }

  function card(result, side) {
    const listed = snapshotNamed(result.snapshot);
    const title = el("h2", listed ? snapshotLabel(listed) : (result.snapshot ?? "The other snapshot"));
    return el(
      "article.card.answer.side",
      el(
        "header.stack.tight",
        el("p.eyebrow", side ? "Compared with" : "Its own snapshot"),
        el("div.row", title, outcomeBadge(result.outcome)),
      ),
      el(
        "div.stack.body",
        stateOf(result) && stateCallout(result, { retry }),
        tables[side],
        noticeList(result.notices),
        result.rows && answerActions(result),
      ),
      result.snapshot && coverage(result, ".below"),
    );
  }

  const only = el("input", { type: "checkbox", onchange: () => draw({ onlyDiffering: only.checked }) });
  draw();
  return el(
    "div.stack",
    marks && verdict(own, other, marks),
    el(
      "div.row.spread",
      marks && checkbox("Only the rows that differ", only),
      unitSwitch(own.columns, (stored) => draw({ stored })),
    ),
    el("div.sides", sides.map(card)),
    el("div.card", sqlDisclosure(own)),
  );
}
