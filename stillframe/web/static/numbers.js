// Writing numbers. The decimal point moves within the digits, so nothing is ever rounded.

import { LongDecimal } from "./json.js";
import { state } from "./state.js";

const LABEL_WORDS = /(^|_)(id|key|no|nr|number|code|zip|year|yr|quarter|month|week|weekday|day|hour|version)$/;
const AGGREGATE = /^(count|sum|total|avg)\s*\(/i;
const AMOUNT_WORDS = /(^|_)(n|count|sum|total|amount|qty|quantity|rows)(_|$)/;

export const isNumber = (value) => ["number", "bigint"].includes(typeof value) || value instanceof LongDecimal;

const words = (name) =>
  name
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "_");

/** Whether a column's numbers name things, as ids and years do. */
export const isLabel = ({ name, type, unit }) =>
  type === "boolean" || (!unit && !AGGREGATE.test(name) && LABEL_WORDS.test(words(name).replace(/_$/, "")));

/** Separators would make an id look like an amount, so a column gets them only if it is known to hold amounts. */
const isAmount = (column) =>
  !isLabel(column) &&
  Boolean(column.unit || ["decimal", "real"].includes(column.type) || AMOUNT_WORDS.test(words(column.name)));

/** The unit to show, and how many places the point moves left. A compound such as a/b is taken apart. */
export function shownUnit(unit) {
  let places = 0;
  const parts = (unit ?? "").split("/").map((part, index) =>
    part.split("*").map((name) => {
      const larger = state.me.units[name.trim()];
      places += (index ? -1 : 1) * (larger?.decimals ?? 0);
      return larger?.shown_as ?? name;
    }),
  );
  return { unit: parts.map((names) => names.join("*")).join("/"), places };
}

/** How a column is written: in the larger unit or, if `stored`, as it is. */
export const styleOf = (column, stored = false) => ({
  ...(stored ? { unit: column.unit ?? "", places: 0 } : shownUnit(column.unit)),
  grouped: isAmount(column),
  scale: column.scale ?? 0,
});

export function numberText(value, { places = 0, grouped = true, scale = 0 } = {}) {
  const [, sign, whole, fraction = "", exponent = "0"] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/.exec(String(value));
  const shift = Number(exponent) - places;
  if (Math.abs(Number(exponent)) > 24) return `${sign}${whole}${fraction && "."}${fraction}e${shift}`;
  const point = whole.length + shift;
  const digits = "0".repeat(Math.max(0, 1 - point)) + (whole + fraction).padEnd(point, "0");
  const before = digits.slice(0, Math.max(1, point)).replace(/^0+(?=\d)/, "");
  const after = digits.slice(Math.max(1, point)).padEnd(scale && scale + places, "0");
  return `${sign}${grouped ? before.replace(/\B(?=(\d{3})+$)/g, ",") : before}${after && "."}${after}`;
}

export const counted = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? "" : "s"}`;
