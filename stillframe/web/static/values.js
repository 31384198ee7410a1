// One value on the page. What is not the value's own text is boxed, which no text can imitate.

import { button, codePoint, el, fill } from "./dom.js";
import { isNumber, numberText } from "./numbers.js";

const LONGEST_SHOWN = 240;
const MOST_BOXES = 2000;
// Whatever is invisible, passes for a plain space, or is a space at either end.
const HIDDEN = /((?! )[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]|^ | $)/u;
const SIGNS = new Map([
  [" ", "␣"],
  ["\n", "↵"],
  ["\t", "⇥"],
]);

const boxed = (text, title) => el("span.boxed", { title }, text);

function textParts(text) {
  const parts = text.split(HIDDEN);
  const shown = parts
    .slice(0, 2 * MOST_BOXES)
    .map((part, index) => (index % 2 ? boxed(SIGNS.get(part) ?? codePoint(part), codePoint(part)) : part));
  return [shown, parts.length > shown.length && boxed("the rest is in the download")];
}

function textNode(text) {
  // A bdi keeps right-to-left text from moving its neighbours.
  const node = el("bdi.text", textParts(text.slice(0, LONGEST_SHOWN)));
  if (text.length > LONGEST_SHOWN) {
    const showAll = () => {
      fill(node, textParts(text)).tabIndex = -1;
      node.focus({ preventScroll: true });
    };
    node.append(" ", button("Show all", showAll, ".plain"));
  }
  return node;
}

export function valueNode(value, style = { grouped: false }) {
  if (value === null) return el("span.boxed.null", { title: "No value" }, "NULL");
  if (value === "") return boxed("empty text");
  if (typeof value === "string") return textNode(value);
  if (isNumber(value)) return el("span.figure", numberText(value, style));
  if (typeof value === "boolean") return el("span", String(value));
  if (value.real) return boxed(value.real);
  return el("span", boxed("base64"), " ", textNode(value.base64));
}

/** For places that hold only text, such as a chart's labels. Text that could be mistaken is quoted. */
export function valueText(value) {
  if (value === null) return "NULL";
  if (isNumber(value)) return String(value);
  if (typeof value === "object") return value.real ?? `base64 ${value.base64}`;
  if (typeof value !== "string") return String(value);
  if (value !== "" && value !== "NULL" && !HIDDEN.test(value)) return value;
  const parts = value.split(HIDDEN).map((part, index) => (index % 2 ? `‹${codePoint(part)}›` : part));
  return `“${parts.join("")}”`;
}

export const namedValues = (values) =>
  Object.entries(values).map(([name, value]) => el("div", el("span.muted", name), " ", valueNode(value)));
