// A question back to the user: meanings to choose from, a value to give, or a report to confirm.

import { withCoverage } from "./answer.js";
import { badge, button, el, facts, field, form, submitButton } from "./dom.js";
import { windowFields } from "./request-fields.js";
import { address, go } from "./router.js";
import { callout, noticeList } from "./states.js";
import { daysInWords } from "./time.js";
import { valueNode, valueText } from "./values.js";

function offerCard(offer, answer) {
  const filled = [
    offer.window && ["Window", daysInWords(offer.window)],
    ...Object.entries(offer.params).map(([name, value]) => [name, valueNode(value)]),
    ...Object.entries(offer.narrow).map(([name, values]) => [name, values.map(valueText).join(", ")]),
    ...offer.missing.map((name) => [name, el("em.muted", "asked next")]),
  ];
  return el(
    "section.offer.stack.tight",
    el("h3", offer.title),
    el("p.definition", offer.definition),
    facts(filled, ".across"),
    offer.ignored.length > 0 && el("p.hint", `It takes no account of these words: ${offer.ignored.join(", ")}.`),
    el(
      "div.row",
      button(`Run ${offer.title}`, () => answer(offer.report), ".primary"),
      button("Change it in the form", () => go(address(["reports", offer.report]), offer)),
    ),
  );
}

function choiceButton({ value, description, answerable }, key, answer) {
  const label = [
    el("strong", key === "window" ? daysInWords(value) : value),
    description && el("span.muted", description),
    !answerable && badge("Not in this data"),
  ];
  return button(label, () => answer(value), ".choice");
}

function datesForm(code, answer) {
  const days = windowFields({ required: true });
  const none = code !== "window_needed" && button("No period is meant", () => answer("none"));
  return form(".fields", () => answer(days.value()), days.node, submitButton("Continue"), none);
}

function textForm(answer) {
  const text = el("input", { required: true, maxlength: 1000 });
  return form(".fields", () => answer(text.value), field("Your answer", text), submitButton("Continue"));
}

function controls({ clarification: { key, choices }, error, offers }, answer) {
  if (error.code === "confirm_report") return offers.map((offer) => offerCard(offer, answer));
  const buttons =
    choices.length > 0 &&
    el(
      "div.choices",
      choices.map((choice) => choiceButton(choice, key, answer)),
    );
  if (key === "window") return [buttons, datesForm(error.code, answer)];
  return [buttons, (!buttons || error.code === "model_asks") && textForm(answer)];
}

/** `answer` is called with the value that the user settles on. */
export function clarificationCard(result, answer) {
  // How to type dates is of no use next to date fields.
  const title = result.clarification.question.replace(/ Give (local dates as )?FIRST\.\.LAST.*$/, "");
  return withCoverage(
    result,
    callout({ name: "clarification", title, symbol: "question", tone: "blue" }),
    noticeList(result.notices),
    el("div.stack.tight.steps", controls(result, answer)),
  );
}
