// Writing SQL beside the granted schema.

import { answerCard } from "./answer.js";
import { post } from "./api.js";
import { button, checkbox, el, field, fill, form, heading, submitButton } from "./dom.js";
import { Panel } from "./panel.js";
import { narrowingTo, scopeAndLimits, snapshotField, windowFields } from "./request-fields.js";
import { schemaBrowser, sqlName } from "./schema.js";
import { sqlParameters } from "./sql-parameters.js";
import { chooseSnapshot, chosenSnapshot, onSnapshots } from "./state.js";

// The guard's wrong-answer rules. Its safety rules cannot be overridden.
export const ALLOWABLE_RULES = [
  "self_comparison",
  "distinct_measure",
  "fan_out",
  "partial_key",
  "timestamp_format",
  "number_as_text",
  "text_as_number",
  "utc_calendar",
  "unlisted_value",
  "null_comparison",
  "unknown_as_zero",
  "scope_gap",
  "window_unused",
  "arbitrary_row",
  "integer_division",
];

export function sqlScreen() {
  const editor = el("textarea.editor", {
    required: true,
    rows: 8,
    spellcheck: "false",
    autocapitalize: "off",
    oninput: () => edited(),
  });
  const [snapshot, days, more, parameters] = [snapshotField(), windowFields(), scopeAndLimits(), sqlParameters()];
  const overrides = el("div.row.optional");
  let allow = [];

  const inputs = () => ({
    sql: editor.value,
    params: parameters.value(),
    snapshot: snapshot.value(),
    window: days.value(),
    allow,
    ...more.value(),
  });
  const submit = () => writing.requestSubmit();
  const panel = new Panel(inputs, submit);

  function setAllowed(rules) {
    allow = rules;
    const restore = (rule) => () => {
      setAllowed(allow.filter((other) => other !== rule));
      editor.focus();
    };
    const chips = allow.map((rule) =>
      button([el("span.unseen", "Restore "), rule, el("span", { "aria-hidden": "true" }, "×")], restore(rule), ".chip"),
    );
    fill(overrides, chips.length > 0 && [el("span.muted", "Overridden"), chips]);
    panel.check();
  }

  /** An override was a judgement of one text, so it ends with any edit. */
  function edited(values) {
    parameters.follow(editor.value, values);
    setAllowed([]);
  }

  function insert(text) {
    const needsSpace = /[\w"*,]$/.test(editor.value.slice(0, editor.selectionStart));
    editor.setRangeText(needsSpace ? ` ${text}` : text, editor.selectionStart, editor.selectionEnd, "end");
    editor.focus();
    edited();
  }

  function overrideControls(rule) {
    const override = button(`Override ${rule} and run`, () => {
      setAllowed([...allow, rule]);
      submit();
    });
    const understood = el("input", { type: "checkbox", onchange: () => (override.disabled = !understood.checked) });
    override.disabled = true;
    return el(
      "div.stack.tight",
      checkbox("I mean what I wrote. The answer and the audit log will show the override.", understood),
      el("div", override),
    );
  }

  function placeButton(message) {
    const [place, line, column] = /line (\d+), column (\d+)/.exec(message) ?? [];
    const goThere = () => {
      const lines = editor.value.split("\n");
      // The server counts characters, and a selection counts UTF-16 units.
      const before = [...lines.slice(0, line - 1), [...(lines[line - 1] ?? "")].slice(0, column - 1).join("")].join(
        "\n",
      );
      editor.focus();
      editor.setSelectionRange(before.length, before.length + /^\w*/.exec(editor.value.slice(before.length))[0].length);
    };
    return place && button(`Go to ${place}`, goThere, ".plain");
  }

  function render(result) {
    const { code, message = "" } = result.error ?? {};
    const steps = [
      placeButton(message),
      result.outcome === "rejected" && ALLOWABLE_RULES.includes(code) && overrideControls(code),
    ];
    return answerCard(result, {
      title: "Result of your SQL",
      retry: submit,
      steps: steps.some(Boolean) && el("div.stack.tight.start", steps),
    });
  }

  const run = () =>
    panel.run((body, signal) => post("/api/query", body, signal), render, {
      takeFocus: document.activeElement !== editor,
    });
  const writing = form(
    ".card.stack.tight",
    run,
    field(
      "SQL",
      editor,
      "One SQLite SELECT. The window comes as :start_utc and :end_utc. Any other :name gets a field.",
    ),
    parameters.node,
    el("div.fields", snapshot.node, days.node),
    more.node,
    overrides,
    el("div.row", submitButton("Run"), el("span.hint.keys", el("kbd", "Ctrl"), " + ", el("kbd", "Enter"))),
  );
  writing.addEventListener("input", () => panel.check());
  writing.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submit();
  });
  onSnapshots(() => panel.check());
  const schema = schemaBrowser(insert, ({ tables }) => {
    const [first] = Object.keys(tables);
    editor.placeholder = first ? `SELECT * FROM ${sqlName(first)} LIMIT 100` : "";
  });

  function take(result) {
    editor.value = result.sql.trim();
    days.set(result.window);
    more.narrowTo(narrowingTo(result.scope ?? []));
    if (result.snapshot && result.snapshot !== chosenSnapshot()?.snapshot) chooseSnapshot(result.snapshot);
    edited(result.parameters);
    panel.clear();
  }

  return {
    node: el(
      "div.stack",
      heading("SQL", "Your query runs on a copy that holds only the rows and columns granted to you."),
      el("div.with-schema", writing, schema.node),
      panel.node,
    ),
    show({ draft }) {
      if (draft) take(draft);
      schema.load();
    },
  };
}
