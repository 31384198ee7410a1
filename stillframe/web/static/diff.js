// The rows that differ between two snapshots, table by table.

import { scopeNodes } from "./coverage.js";
import { badge, el, facts, fill, scroller } from "./dom.js";
import { counted, numberText, styleOf } from "./numbers.js";
import { callout, noticeList } from "./states.js";
import { columnHead, unitSwitch } from "./table.js";
import { localTime } from "./time.js";
import { valueNode } from "./values.js";

const TONES = { added: "green", removed: "red", changed: "amber" };

const total = (table) => table.added + table.removed + table.changed;
const differs = (table) => total(table) + table.columns_added.length + table.columns_removed.length > 0;

/** The columns that the listed rows show, keys first, as the catalogs describe them. */
function columnsOf(name, { rows }, [before, after]) {
  const names = new Set(
    ["key", "before", "after"].flatMap((part) => rows.flatMap((row) => Object.keys(row[part] ?? {}))),
  );
  return [...names].map((column) => {
    const [old, now] = [before, after].map((catalog) => catalog.tables?.[name]?.columns[column]);
    // A unit that is not the same on both sides would misstate one of them.
    return { name: column, type: now?.type, unit: old?.unit === now?.unit ? now?.unit : null };
  });
}

function cellContent({ key, before, after }, name, style) {
  if (name in key) return valueNode(key[name], style);
  if (!(name in (after ?? before))) return el("span.muted", { role: "img", "aria-label": "unchanged" }, "·");
  if (!before || !after) return valueNode((after ?? before)[name], style);
  return [el("del", valueNode(before[name], style)), el("span.muted", " → "), el("ins", valueNode(after[name], style))];
}

function changesTable(name, { rows }, columns, stored) {
  const styles = columns.map((column) => styleOf(column, stored));
  const numeric = columns.map((column) => ["integer", "decimal", "real"].includes(column.type));
  const head = el(
    "tr",
    el("th", { scope: "col" }, "Change"),
    columns.map((column, at) => columnHead(column, styles[at], numeric[at])),
  );
  const line = (row) =>
    el(
      "tr",
      el("td", badge(row.change, TONES[row.change])),
      columns.map((column, at) => el(numeric[at] ? "td.number" : "td", cellContent(row, column.name, styles[at]))),
    );
  return scroller(`Changes in ${name}`, el("table.rows", el("thead", head), el("tbody", rows.map(line))));
}

function tableSection(name, table, catalogs) {
  const columns = columnsOf(name, table, catalogs);
  const place = el("div.optional");
  const draw = (stored) => fill(place, table.rows.length > 0 && changesTable(name, table, columns, stored));
  const counts = Object.entries(TONES).map(
    ([change, tone]) => table[change] > 0 && badge(`${numberText(table[change])} ${change}`, tone),
  );
  const byColumn = Object.entries(table.columns).map(([column, count]) => `${column} in ${counted(count, "row")}`);
  const note = (label, items) => items.length > 0 && el("p.hint", `${label}: ${items.join(", ")}.`);
  draw(false);
  return el(
    "section.stack.tight",
    el("div.row", el("h3", el("code", name)), counts),
    note("Changed", byColumn),
    note("New columns", table.columns_added),
    note("Columns removed", table.columns_removed),
    place,
    total(table) > table.rows.length &&
      el(
        "p",
        `Listed: the first ${numberText(table.rows.length)} of ${counted(total(table), "row")}. The counts are of all.`,
      ),
    unitSwitch(columns, draw),
  );
}

function causeLine({ what, at, operator, reason }) {
  const who = [at && localTime(at), operator].filter(Boolean).join(", ");
  return el("p", what, reason && `, because: ${reason}`, who && el("span.muted", ` (${who})`));
}

/** `catalogs` are those of the two snapshots, for types and units. */
export function diffCard(diff, catalogs) {
  const tables = Object.entries(diff.tables);
  const changed = tables.filter(([, table]) => differs(table));
  const same = tables.filter(([, table]) => !differs(table)).map(([name]) => name);
  const rows = counted(
    changed.reduce((sum, [, table]) => sum + total(table), 0),
    "row",
  );
  return el(
    "article.card.stack",
    changed.length
      ? el("h2", { tabindex: -1 }, `Differences: ${rows} in ${counted(changed.length, "table")}`)
      : callout({ name: "same", title: "No differences within your grant", symbol: "check", tone: "green" }),
    facts(
      [
        ["Before", diff.before],
        ["After", diff.after],
        ["Scope", scopeNodes(diff.scope)],
      ],
      ".across",
    ),
    changed.map(([name, table]) => tableSection(name, table, catalogs)),
    same.length > 0 && el("p.hint", `Unchanged: ${same.join(", ")}.`),
    noticeList(diff.notices),
    diff.causes.length > 0 && el("section.stack.tight", el("h3", "Causes"), diff.causes.map(causeLine)),
  );
}
