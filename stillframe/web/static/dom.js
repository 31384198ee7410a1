// Making elements. Strings only ever become text nodes, so no value can turn into markup.

const SVG = "http://www.w3.org/2000/svg";
// Characters that reorder or hide their neighbours. Line breaks and tabs do neither.
const DECEPTIVE = /(?![\n\r\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export const codePoint = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

const revealed = (text) => text.replace(DECEPTIVE, (character) => `‹${codePoint(character)}›`);

/** Replace a node's children. Lists are flattened, and null, false and "" are left out. */
export function fill(node, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  node.replaceChildren(...kept.map((child) => (child instanceof Node ? child : revealed(String(child)))));
  return node;
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

/** As in el("a.quiet", {href}, "text", child). The attributes are optional. */
export const el = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);

export const svg = (selector, ...children) => build((tag) => document.createElementNS(SVG, tag), selector, children);

export const button = (label, onclick, classes = "") => el(`button${classes}`, { type: "button", onclick }, label);

export const submitButton = (label) => el("button.primary", { type: "submit" }, label);

export function form(classes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return el(`form${classes}`, { onsubmit, autocomplete: "off" }, children);
}

let fieldsMade = 0;

export function field(label, control, hint) {
  control.id = `field-${++fieldsMade}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el(
    "div.field",
    el("label", { for: control.id }, label),
    control,
    hint && el("p.hint", { id: `${control.id}-hint` }, hint),
  );
}

export const checkbox = (label, control) => el("label.check", control, el("span", label));

/** Fill a select from [value, label] pairs, keeping its choice if that is still there. */
export function setOptions(control, pairs, chosen = control.value) {
  fill(
    control,
    pairs.map(([value, label]) => el("option", { value }, label ?? value)),
  );
  if (pairs.some(([value]) => value === chosen)) control.value = chosen;
  return control;
}

export const facts = (pairs, classes = "") =>
  el(
    `dl.facts${classes}`,
    pairs.filter(Boolean).map(([name, ...value]) => el("div", el("dt", name), el("dd", value))),
  );

export const badge = (text, tone = "neutral") => el(`span.badge.tone-${tone}`, text);

export const heading = (title, lead) => el("header.intro", el("h1", { tabindex: -1 }, title), lead && el("p", lead));

/** A box that scrolls sideways by itself, which the keyboard must be able to reach. */
export function scroller(label, child) {
  const box = el("div.scroller", { tabindex: 0, role: "region", "aria-label": label }, child);
  // A figure that is cut off at the edge could pass for a smaller one.
  const hint = el("p.hint", { hidden: true }, "The table is wider than this: scroll it sideways.");
  const sizes = new ResizeObserver(() =>
    requestAnimationFrame(() => (hint.hidden = box.scrollWidth <= box.clientWidth)),
  );
  sizes.observe(box);
  sizes.observe(child);
  return el("div.stack.tight", box, hint);
}

export const sqlBlock = (sql) => el("pre.sql", sql.trim());

export const disclosure = (summary, ...children) => el("details.disclosure", el("summary", summary), children);

export function announce(text) {
  fill(document.getElementById("announcer"), el("p", text));
}
