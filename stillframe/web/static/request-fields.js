// The fields that any request has: snapshot, window, scope and limits. Each has a `node` and a `value()`.

import { button, disclosure, el, field, fill, setOptions } from "./dom.js";
import { chooseSnapshot, chosenSnapshot, defaultSnapshot, keptSnapshots, onSnapshots, state } from "./state.js";
import { addDays, localDate, snapshotLabel } from "./time.js";
import { valueText } from "./values.js";

const MOST_CHOICES = 200;

function caveat({ newest, unsupported }) {
  if (unsupported) return " (taken back)";
  return newest ? "" : " (superseded)";
}

export const snapshotOptions = () =>
  keptSnapshots().map((each) => [each.snapshot, snapshotLabel(each) + caveat(each)]);

/** The choice is shared, so that it holds on every screen. */
export function snapshotField() {
  const control = el("select", { onchange: () => chooseSnapshot(control.value) });
  const update = () => {
    const newest = defaultSnapshot();
    const options = [["", newest ? `Newest: ${snapshotLabel(newest)}` : "Newest"], ...snapshotOptions()];
    // One that was pruned since stays, or the field would show another than the request names.
    if (!options.some(([name]) => name === state.snapshot)) options.push([state.snapshot]);
    setOptions(control, options, state.snapshot);
  };
  onSnapshots(update);
  update();
  const node = field("Snapshot", control);
  node.classList.add("wide");
  return { node, value: () => state.snapshot || undefined };
}

/** The seven whole days before the chosen cutoff. */
export function weekBeforeCutoff() {
  const day = chosenSnapshot() && localDate(chosenSnapshot().cutoff);
  return day && `${addDays(day, -7)}..${addDays(day, -1)}`;
}

export function windowFields({ required = false } = {}) {
  const [first, last] = [0, 1].map(() => el("input", { type: "date", max: "9999-12-31", oninput: constrain }));
  const clear = button(
    "Clear dates",
    () => {
      set("");
      first.dispatchEvent(new Event("input", { bubbles: true }));
      first.focus();
    },
    ".plain",
  );

  function constrain() {
    const hasAny = Boolean(first.value || last.value);
    first.required = last.required = required || hasAny;
    last.min = first.value;
    clear.hidden = required || !hasAny;
  }

  function set(days) {
    [first.value, last.value = first.value] = (days ?? "").split("..");
    constrain();
  }

  constrain();
  return {
    node: el(
      "div.window",
      { role: "group", "aria-label": "Window, in local dates" },
      field("From", first),
      field("To", last),
      clear,
    ),
    value: () => (first.value || last.value ? `${first.value}..${last.value}` : undefined),
    set,
  };
}

export const dimensions = () => Object.keys(state.me.scope[0] ?? {});

/** The narrowing that turns the caller's own scope into this one. */
export function narrowingTo(scope) {
  const valuesIn = (grants, name) => [...new Set(grants.flatMap((grant) => grant[name]).map(String))];
  const isNarrower = (values, own) => !values.includes("*") && (own.includes("*") || values.length < own.length);
  return Object.fromEntries(
    dimensions()
      .map((name) => [name, valuesIn(scope, name)])
      .filter(([name, values]) => isNarrower(values, valuesIn(state.me.scope, name))),
  );
}

/** A list of the granted values, or a text field where the grant has no list. */
function dimensionControl(name, required) {
  const granted = state.me.scope.map((grant) => grant[name]);
  const values = [...new Set(granted.flat().map(String))];
  if (granted.includes("*") || values.length > MOST_CHOICES) {
    return el("input", { required, placeholder: required ? "One value" : "All granted" });
  }
  const none = ["", required ? "Choose…" : "All granted"];
  return setOptions(el("select", { required }), [none, ...values.map((value) => [value, valueText(value)])]);
}

/** The dimensions in `needed` must have one value, and so come as `neededNodes`, for the main form. */
export function scopeAndLimits(needed = []) {
  const controls = new Map(dimensions().map((name) => [name, dimensionControl(name, needed.includes(name))]));
  const limit = (min, step) => el("input", { type: "number", min, step, placeholder: "The server's" });
  const [rows, seconds] = [limit(1, 1), limit(0.01, "any")];
  const optional = [...controls].filter(([name]) => !needed.includes(name));
  const inUse = el("span.in-use");
  const node = disclosure(
    ["Scope and limits", inUse],
    el(
      "div.fields",
      optional.map(([name, control]) => field(name, control)),
      field("Row limit", rows),
      field("Time limit, seconds", seconds),
    ),
  );

  // A field holds one value, or the text that stands for several which were taken over from an answer.
  const several = new Map();
  const narrowing = () =>
    Object.fromEntries(
      [...controls].filter(([, { value }]) => value).map(([name, { value }]) => [name, several.get(value) ?? [value]]),
    );

  // What is folded away must not act unseen.
  function summarize() {
    const parts = Object.entries(narrowing())
      .filter(([name]) => !needed.includes(name))
      .map(([name, values]) => `${name} ${values.join(" or ")}`);
    fill(
      inUse,
      [...parts, rows.value && `at most ${rows.value} rows`, seconds.value && `${seconds.value} s`]
        .filter(Boolean)
        .join(", "),
    );
  }

  node.addEventListener("input", summarize);
  node.addEventListener("invalid", () => (node.open = true), true);
  return {
    node,
    neededNodes: needed
      .filter((name) => controls.has(name))
      .map((name) => field(name, controls.get(name), "This report is for one at a time.")),
    value: () => ({
      narrow: narrowing(),
      max_rows: Number(rows.value) || undefined,
      timeout: Number(seconds.value) || undefined,
    }),
    narrowTo(narrow) {
      for (const [name, control] of controls) {
        const values = (narrow?.[name] ?? []).map(String);
        const text = values.join(" or ");
        if (values.length > 1) several.set(text, values);
        control.value = text;
        if (control.selectedIndex === -1) {
          control.append(el("option", { value: text }, text));
          control.value = text;
        }
      }
      summarize();
    },
  };
}
