// A result as a card: its rows or its state, with what it covers beside it.

import { answerActions } from "./answer-actions.js";
import { chart } from "./chart.js";
import { chartPlan } from "./chart-plan.js";
import { coverage } from "./coverage.js";
import { badge, button, disclosure, el, fill, sqlBlock } from "./dom.js";
import { counted } from "./numbers.js";
import { address, go } from "./router.js";
import { messageParts, noticeList, stateCallout, stateOf } from "./states.js";
import { rowsTable, unitSwitch } from "./table.js";
import { localTime, windowDays } from "./time.js";

const isByModel = ({ source, replay_of, model }) => source === "model" || Boolean(replay_of && model);

const OUTCOMES = {
  ok: ["Complete", "green"],
  incomplete: ["Cut short", "amber"],
  not_completed: ["Not completed", "orange"],
  denied: ["Denied", "red"],
  rejected: ["Refused", "violet"],
  invalid: ["Invalid", "rose"],
  missing_data: ["Missing data", "slate"],
  needs_clarification: ["Asked back", "blue"],
};

export const outcomeNames = Object.entries(OUTCOMES).map(([outcome, [name]]) => [outcome, name]);

export const outcomeBadge = (outcome) => badge(...(OUTCOMES[outcome] ?? [outcome]));

function sourceBadge(result) {
  if (isByModel(result)) return badge(`SQL by the model ${result.model}: check it`, "amber");
  return result.report && badge(["Approved report ", el("code", result.report)]);
}

function header(result, title) {
  const asOf = `${counted(result.rows.length, "row")}, as of ${localTime(result.cutoff, result.time_zone)}`;
  return el(
    "header.stack.tight",
    el("h2", { tabindex: -1 }, title),
    el("div.row", outcomeBadge(result.outcome), sourceBadge(result), el("span.muted", asOf)),
    result.definition && el("p.definition", result.definition),
  );
}

function rowsAndChart(result) {
  const plan = chartPlan(result);
  const figure = plan && chart(result, plan);
  const table = el("div", rowsTable(result));
  const units = unitSwitch(result.columns, (stored) => {
    fill(table, rowsTable(result, { stored }));
    figure?.showStored(stored);
  });
  return [el("div.stack.tight", table, units), figure?.node];
}

export function sqlDisclosure(result) {
  const window = result.window && windowDays(result.window, result.time_zone);
  const edit = () => go(address(["sql"]), { ...result, window });
  const node = disclosure(
    "SQL",
    el("div.stack.tight", sqlBlock(result.sql), el("div", button("Open in the SQL editor", edit, ".small"))),
  );
  // No one has approved a model's SQL, so it is in plain view.
  node.open = isByModel(result);
  return node;
}

function attemptsDisclosure({ attempts = [] }) {
  const items = attempts.map(({ outcome, sql, error }) =>
    el(
      "li",
      el(
        "div.stack.tight",
        el("div", outcomeBadge(outcome)),
        sql && sqlBlock(sql),
        error && el("p", messageParts(error.message)),
      ),
    ),
  );
  return attempts.length > 1 && disclosure(counted(attempts.length, "attempt"), el("ol.attempts", items));
}

function assumptionsDisclosure({ assumptions = [] }) {
  const items = assumptions.map(({ message }) => el("li", message));
  const node = disclosure(counted(items.length, "assumption"), el("ol.attempts", items));
  // The rows rest on them.
  node.open = true;
  return items.length > 0 && node;
}

/** A card with the coverage beside it, if the request got as far as a snapshot. */
export function withCoverage(result, ...children) {
  const beside = result.snapshot && result.completeness && coverage(result);
  return el(beside ? "article.card.answer.covered" : "article.card.answer", el("div.stack.body", children), beside);
}

/** The options are a `title`, `markedId` for the actions, and those of a state's callout. */
export function answerCard(result, options = {}) {
  const { rows } = result;
  return withCoverage(
    result,
    rows && header(result, options.title ?? "Answer"),
    stateOf(result) && stateCallout(result, options),
    noticeList(result.notices),
    result.summary && el("blockquote.summary", el("h3.eyebrow", "The model's summary"), el("p", result.summary)),
    rows?.length > 0 && rowsAndChart(result),
    rows && answerActions(result, options.markedId),
    result.sql && el("div.more", assumptionsDisclosure(result), sqlDisclosure(result), attemptsDisclosure(result)),
  );
}
