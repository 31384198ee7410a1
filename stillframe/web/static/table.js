// Rows as a table, a page at a time, so that ten thousand are as quick as ten.

import { announce, button, checkbox, el, fill, scroller } from "./dom.js";
import { isNumber, numberText, shownUnit, styleOf } from "./numbers.js";
import { valueNode } from "./values.js";

const MOST_ROWS = 50;
const MOST_CELLS = 4000;

export function columnHead(column, style, isNumeric) {
  const note = style.unit || (column.type?.startsWith("timestamp") ? "UTC" : "");
  // Where room is short, a name may break after an underscore.
  const name = column.name.split("_").map((word, index) => [index > 0 && ["_", el("wbr")], word]);
  return el(isNumeric ? "th.number" : "th", { scope: "col" }, el("bdi", name), note && el("span.unit", note));
}

function pager(total, size, draw) {
  const last = Math.ceil(total / size) - 1;
  const position = el("span.muted");
  let page = 0;
  const steps = [
    ["First", () => 0],
    ["Previous", () => page - 1],
    ["Next", () => page + 1],
    ["Last", () => last],
  ];
  const bounded = (wanted) => Math.max(0, Math.min(last, wanted));
  const buttons = steps.map(([label, target]) => button(label, () => announce(turnTo(bounded(target()))), ".small"));

  function turnTo(wanted) {
    page = wanted;
    const [from, to] = [page * size, Math.min(total, (page + 1) * size)];
    draw(from, to);
    // A button that is really disabled would drop the keyboard's focus.
    buttons.forEach((each, index) => each.setAttribute("aria-disabled", bounded(steps[index][1]()) === page));
    return fill(position, `Rows ${numberText(from + 1)}–${numberText(to)} of ${numberText(total)}`).textContent;
  }

  if (total) turnTo(0);
  return last > 0 && el("div.pager", position, el("div.row", buttons));
}

/** `marks` maps each row that differs from another result to the positions of its differing cells. */
export function rowsTable({ columns, rows }, { stored = false, marks = null, label = "Rows" } = {}) {
  const styles = columns.map((column) => styleOf(column, stored));
  const numeric = columns.map((_, index) => rows.some((row) => isNumber(row[index])));
  const body = el("tbody");

  function line(row) {
    const differing = marks?.get(row);
    const cells = row.map((value, index) => {
      const node = valueNode(value, styles[index]);
      return el(numeric[index] ? "td.number" : "td", differing?.includes(index) ? el("mark", node) : node);
    });
    const sign = marks && el("td.sign", differing && el("span", { role: "img", "aria-label": "Differs" }, "≠"));
    return el(differing ? "tr.differs" : "tr", sign, cells);
  }

  const head = el(
    "tr",
    marks && el("th.sign", { scope: "col" }, el("span.unseen", "Difference")),
    columns.map((column, index) => columnHead(column, styles[index], numeric[index])),
  );
  const size = Math.max(5, Math.min(MOST_ROWS, Math.floor(MOST_CELLS / columns.length)));
  const box = scroller(label, el("table.rows", el("thead", head), body));
  const turn = (from, to) => {
    fill(body, rows.slice(from, to).map(line));
    box.firstChild.scrollTop = 0;
  };
  return el("div.stack.tight", box, pager(rows.length, size, turn));
}

/** A switch between the larger unit and what is stored, if any column has both. */
export function unitSwitch(columns, onchange) {
  const units = [...new Set(columns.map((column) => column.unit))].filter(
    (unit) => unit && shownUnit(unit).unit !== unit,
  );
  const control = el("input", { type: "checkbox", onchange: () => onchange(control.checked) });
  return units.length > 0 && checkbox(`Show as stored, in ${units.join(" and ")}`, control);
}
