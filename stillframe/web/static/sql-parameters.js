// A field for each :placeholder in the SQL.

import { el, field, fill, setOptions } from "./dom.js";
import { dimensions } from "./request-fields.js";

// Strings, quoted names and comments come first, so that a colon inside one is passed over.
const TOKENS = /'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|--.*|\/\*[^]*?(?:\*\/|$)|:([\p{L}_][\p{L}\p{N}_]*)/gu;
const SET_BY_THE_SERVER = ["start_utc", "end_utc", "cutoff_utc"];
const KINDS = [
  ["auto", "Auto"],
  ["text", "Text"],
  ["null", "NULL"],
];

/** A leading zero marks a code, which stays text. */
function typedValue(text, kind) {
  if (kind === "null") return null;
  if (kind === "auto" && /^(0|-?[1-9]\d*)$/.test(text)) return BigInt(text);
  if (kind === "auto" && /^-?(0|[1-9]\d{0,14})\.\d+$/.test(text)) return Number(text);
  return text;
}

function parameterField(name) {
  const text = el("input", { required: true, spellcheck: "false" });
  const kind = setOptions(el("select", { "aria-label": `Type of :${name}`, oninput: constrain }), KINDS);

  function constrain() {
    text.required = kind.value === "auto";
    text.disabled = kind.value === "null";
  }

  return {
    node: el("div.parameter", field(`:${name}`, text), kind),
    value: () => typedValue(text.value, kind.value),
    set(value) {
      text.value = value === null ? "" : String(value);
      kind.value = value === null ? "null" : typeof value === "string" ? "text" : "auto";
      constrain();
    },
  };
}

export function sqlParameters() {
  const node = el("div.fields.optional");
  // A field is remembered, so that its value outlives a moment's typing in the SQL.
  const known = new Map();
  let names = [];

  return {
    node,
    value: () => Object.fromEntries(names.map((name) => [name, known.get(name).value()])),
    follow(sql, values = {}) {
      const reserved = [...SET_BY_THE_SERVER, ...dimensions()];
      const found = new Set([...sql.matchAll(TOKENS)].map((match) => match[1]));
      names = [...found].filter((name) => name && !reserved.includes(name));
      for (const name of names) {
        if (!known.has(name)) known.set(name, parameterField(name));
        if (Object.hasOwn(values, name)) known.get(name).set(values[name]);
      }
      fill(
        node,
        names.map((name) => known.get(name).node),
      );
    },
  };
}
