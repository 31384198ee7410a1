// An auditor's request to build a past cutoff that has no snapshot yet.

import { post } from "./api.js";
import { announce, el, field, fill, form } from "./dom.js";
import { waiting } from "./panel.js";
import { refreshSnapshots, state } from "./state.js";
import { callout, stateCallout } from "./states.js";
import { localDate, localTime, utcOfLocal } from "./time.js";

const ADVICE = {
  missing_data: "Choose an earlier cutoff, or ask the operator to deliver what is missing.",
  rejected: "Ask the operator to correct the data or waive the rule.",
};

export function buildForm() {
  const { daily_cutoff: daily, time_zone: zone } = state.me;
  const day = el("input", { type: "date", required: true, max: localDate(Date.now()) });
  const time = el("input", { type: "time", required: true, value: daily });
  const [send, outcome] = [el("button", { type: "submit" }, "Build"), el("div.optional")];
  let isBuilding = false;

  async function build() {
    if (isBuilding) return;
    const cutoff = time.value === daily ? day.value : utcOfLocal(day.value, time.value);
    if (!cutoff) {
      const error = { code: "no_such_time", message: `The clocks in ${zone} skip that time, or pass it twice.` };
      return fill(outcome, stateCallout({ outcome: "invalid", error }));
    }
    send.setAttribute("aria-disabled", (isBuilding = true));
    announce(fill(outcome, waiting(`Building ${day.value} ${time.value}…`)).textContent);
    const reply = await post("/api/snapshots/build", { cutoff });
    await refreshSnapshots();
    send.setAttribute("aria-disabled", (isBuilding = false));
    fill(
      outcome,
      reply.error
        ? stateCallout(reply, { retry: build, advice: ADVICE[reply.outcome] })
        : callout(
            { name: "built", title: "Built", symbol: "check", tone: "green" },
            el("p", `${reply.snapshot} holds the events before ${localTime(reply.cutoff, zone)}.`),
          ),
    );
    announce(outcome.querySelector("h2").textContent);
  }

  const node = form(
    ".card.stack.tight",
    build,
    el("h2", "Build a past cutoff"),
    el("p.muted", "It is built from all that has been delivered by now, and everyone can then query it."),
    el("div.fields", el("div.window", field("Cutoff date", day), field("Local time", time)), send),
    outcome,
  );
  node.addEventListener("input", () => isBuilding || fill(outcome));
  return node;
}
