// Whether a result's shape suits a chart, and which.

import { isLabel, isNumber, shownUnit } from "./numbers.js";
import { stringify } from "./json.js";

const MOST_BARS = 30;
const MOST_POINTS = 2000;
const DATE = /^\d{4}-\d\d(-\d\d(T[\d:.]+Z)?)?$/;

const isDate = (value) => typeof value === "string" && DATE.test(value) && !Number.isNaN(Date.parse(value));

/** Returns the kind, the positions of the label and measure columns, and the measure to start with; or null. */
export function chartPlan({ outcome, columns, rows }) {
  // A chart of some of the rows would pass for a chart of all.
  if (outcome !== "ok" || rows.length < 2 || rows.length > MOST_POINTS) return null;
  const positions = [...columns.keys()];
  const measures = positions.filter(
    (at) =>
      !isLabel(columns[at]) &&
      rows.some((row) => isNumber(row[at])) &&
      rows.every((row) => row[at] === null || (isNumber(row[at]) && Math.abs(Number(row[at])) < 1e100)),
  );
  const varies = (at) => rows.some((row) => stringify(row[at]) !== stringify(rows[0][at]));
  const labels = positions.filter((at) => !measures.includes(at) && varies(at));
  // With more labels it is a listing, and with repeated ones a bar would stand for only part of its name.
  const names = new Set(rows.map((row) => stringify(labels.map((at) => row[at]))));
  if (!measures.length || labels.length > 2 || names.size < rows.length) return null;
  const isSeries = labels.length === 1 && rows.every((row) => isDate(row[labels[0]]));
  if (!isSeries && rows.length > MOST_BARS) return null;
  const first = measures.find((at) => shownUnit(columns[at].unit).places) ?? measures[0];
  return { kind: isSeries ? "line" : "bars", labels, measures, first };
}
