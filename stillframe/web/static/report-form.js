// One report's form, made from its typed parameters, and its answer.

import { answerCard } from "./answer.js";
import { post } from "./api.js";
import { el, field, form, setOptions, submitButton } from "./dom.js";
import { Panel } from "./panel.js";
import { scopeAndLimits, snapshotField, weekBeforeCutoff, windowFields } from "./request-fields.js";

// Numbers are typed and sent as text, which the server converts exactly. A number field would round them.
const INPUTS = {
  integer: { pattern: "\\s*[+\\-]?[0-9]+\\s*", title: "A whole number, without separators" },
  decimal: { pattern: "\\s*[+\\-]?([0-9]+\\.?[0-9]*|\\.[0-9]+)\\s*", title: "A number, without separators" },
  real: {
    pattern: "\\s*[+\\-]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][+\\-]?[0-9]+)?\\s*",
    title: "A number, without separators",
  },
  timestamp: { placeholder: "YYYY-MM-DDTHH:MM:SSZ" },
};

function parameterControl({ type, values, min, max, default: usual }) {
  const required = usual === null;
  const choices = values ?? (type === "boolean" ? ["true", "false"] : null);
  if (choices) {
    const none = choices.includes(usual) ? [] : [["", required ? "Choose…" : `Default: ${usual}`]];
    return setOptions(el("select", { required }), [...none, ...choices.map((value) => [value])], usual);
  }
  const attributes = type === "date" ? { type, min, max } : INPUTS[type];
  return el("input", { required, value: usual, placeholder: usual, ...attributes });
}

function parameterHint({ description, min, max }) {
  const range = min && max ? `From ${min} to ${max}.` : (min && `At least ${min}.`) || (max && `At most ${max}.`);
  return [description, range].filter(Boolean).join(" ");
}

export function reportForm(report) {
  const controls = Object.entries(report.parameters).map(([name, parameter]) => [name, parameterControl(parameter)]);
  const [snapshot, more] = [snapshotField(), scopeAndLimits(report.needs_one_of)];
  const days = report.needs_window ? windowFields({ required: true }) : null;
  days?.set(weekBeforeCutoff());

  const inputs = () => ({
    params: Object.fromEntries(
      controls.filter(([, { value }]) => value !== "").map(([name, { value }]) => [name, value]),
    ),
    snapshot: snapshot.value(),
    window: days?.value(),
    ...more.value(),
  });
  const submit = () => node.requestSubmit();
  const panel = new Panel(inputs, submit);
  const run = () =>
    panel.run(
      (body, signal) => post(`/api/reports/${encodeURIComponent(report.name)}`, body, signal),
      (result) => answerCard(result, { title: report.title, retry: submit }),
    );

  const own = [
    ...controls.map(([name, control]) => field(name, control, parameterHint(report.parameters[name]))),
    ...more.neededNodes,
  ];
  const node = form(
    ".card.stack",
    run,
    el("header.stack.tight", el("h2", { tabindex: -1 }, report.title), el("p.definition", report.definition)),
    own.length > 0 && el("div.fields.hinted", own),
    el("div.fields", snapshot.node, days?.node),
    more.node,
    el("div", submitButton("Run report")),
  );
  node.addEventListener("input", () => panel.check());

  /** Fill in what a question has already said. */
  function take(offer) {
    for (const [name, control] of controls) {
      const value = offer.params[name] ?? "";
      control.value =
        report.parameters[name].type === "boolean" && value !== "" ? String(Boolean(value)) : String(value);
    }
    if (offer.window) days?.set(offer.window);
    more.narrowTo(offer.narrow);
    panel.check();
  }

  return { node, panel, take };
}
