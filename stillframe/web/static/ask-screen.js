// Asking in words. The answers to clarifications pile up until the question changes.

import { answerCard } from "./answer.js";
import { Latest, get, post } from "./api.js";
import { clarificationCard } from "./clarification.js";
import { button, checkbox, el, field, fill, form, heading, submitButton } from "./dom.js";
import { Panel } from "./panel.js";
import { scopeAndLimits, snapshotField, windowFields } from "./request-fields.js";
import { address } from "./router.js";
import { onSnapshots, state } from "./state.js";

const MOST_SUGGESTIONS = 4;

/** Questions that a report answers: its title, with a period or a listed value if it takes one. */
function questionsFor({ title, parameters, needs_window }) {
  const period = needs_window ? " in the last 7 days" : "";
  const values = Object.values(parameters)
    .find((each) => each.values)
    ?.values.slice(0, 2);
  return values?.map((value) => `${title}: ${value}${period}`) ?? [title + period];
}

export function askScreen() {
  const question = el("input.question", {
    required: true,
    maxlength: 3000,
    placeholder: "What would you like to know?",
    oninput: () => settle({}),
  });
  const summary = el("input", { type: "checkbox" });
  const [snapshot, days, more] = [snapshotField(), windowFields(), scopeAndLimits()];
  const [settled, suggestions] = [el("div.row.optional"), el("section.stack.tight.optional")];
  const listing = new Latest();
  let answers = {};

  const inputs = () => ({
    question: question.value,
    answers,
    snapshot: snapshot.value(),
    window: days.value(),
    summary: summary.checked,
    ...more.value(),
  });
  const submit = () => asking.requestSubmit();
  const panel = new Panel(inputs, submit);

  function settle(all) {
    answers = all;
    const chips = Object.entries(answers).map(([key, value]) => {
      const takeBack = () => {
        settle(Object.fromEntries(Object.entries(answers).filter(([other]) => other !== key)));
        submit();
      };
      return button(
        [
          el("span.unseen", "Take back "),
          el("span.muted", key),
          " ",
          value,
          el("span", { "aria-hidden": "true" }, "×"),
        ],
        takeBack,
        ".chip",
      );
    });
    fill(settled, chips.length > 0 && [el("span.muted", "You said"), chips]);
  }

  function render(result, sent) {
    if (!result.clarification) {
      const steps = result.outcome === "needs_clarification" && [
        el("a.button", { href: address(["reports"]) }, "See the reports"),
        el("a.button", { href: address(["sql"]) }, "Write SQL"),
      ];
      const advice =
        ["rejected", "invalid"].includes(result.outcome) && result.source === "model"
          ? "Put the question another way, or open the model's SQL in the editor and correct it."
          : undefined;
      return answerCard(result, { title: sent.question, retry: submit, steps, advice });
    }
    const { key } = result.clarification;
    return clarificationCard(result, (value) => {
      // A model asks every question under one key, and still needs the earlier replies.
      const earlier = result.error.code === "model_asks" && answers[key];
      settle({ ...answers, [key]: earlier ? `${earlier}; ${value}` : value });
      submit();
    });
  }

  function run() {
    suggestions.hidden = true;
    panel.run((body, signal) => post("/api/ask", body, signal), render);
  }

  async function suggest() {
    const reply = await listing.run((signal) => get("/api/reports", { snapshot: state.snapshot }, signal));
    if (!reply?.reports) return;
    const each = reply.reports.map((report) => questionsFor(report).map((text) => ({ text, report })));
    const offered = [...each.map(([first]) => first), ...each.flatMap(([, ...rest]) => rest)].slice(
      0,
      MOST_SUGGESTIONS,
    );
    const cards = offered.map(({ text, report }) => {
      const ask = () => {
        question.value = text;
        settle({});
        submit();
      };
      return button([el("strong", text), el("span.muted.clamped", report.definition)], ask, ".choice");
    });
    fill(
      suggestions,
      cards.length > 0 && [el("h2.eyebrow", "Start from one of your reports"), el("div.choices", cards)],
    );
  }

  const asking = form(
    ".card.stack.tight",
    run,
    el("div.fields.lead", field("Question", question), submitButton("Ask")),
    settled,
    el("div.fields", snapshot.node, days.node),
    state.me.has_model && checkbox("Add a summary. This shows the rows to the model.", summary),
    more.node,
  );
  asking.addEventListener("input", () => {
    suggestions.hidden &&= question.value !== "";
    panel.check();
  });
  onSnapshots(() => {
    panel.check();
    suggest();
  });
  suggest();
  const lead = state.me.has_model
    ? "An approved report answers if one fits. Otherwise a model writes SQL, which is checked before it runs."
    : "Your words are matched to an approved report, which you confirm before it runs.";
  return { node: el("div.stack", heading("Ask a question", lead), asking, suggestions, panel.node) };
}
