// A past answer, run again for whoever is looking: on its own snapshot and, if wanted, beside another.

import { answerCard } from "./answer.js";
import { Latest, get, post } from "./api.js";
import { announce, el, field, fill, form, heading, setOptions } from "./dom.js";
import { waiting } from "./panel.js";
import { snapshotOptions } from "./request-fields.js";
import { address, go } from "./router.js";
import { sideBySide } from "./side-by-side.js";
import { newerVersionOf, state } from "./state.js";
import { callout } from "./states.js";
import { localTime } from "./time.js";

function verdict({ matches, notices }) {
  if (matches)
    return callout({
      name: "matches",
      title: "The replay gives exactly the recorded rows",
      symbol: "check",
      tone: "green",
    });
  if (notices.some((each) => each.code === "rows_withheld"))
    return callout(
      { name: "withheld", title: "The replay does not give the recorded rows", symbol: "cross", tone: "amber" },
      el("p", "A correction has since moved rows out of your scope. An auditor who holds both scopes can check it."),
    );
  return callout(
    { name: "mismatch", title: "The replay does not give the recorded rows", symbol: "cross", tone: "red" },
    el(
      "p",
      "What follows is not what was answered then. Tell the server's operator, who can verify the snapshot and the audit log.",
    ),
  );
}

function compareForm(id, own, against) {
  const others = snapshotOptions().filter(([name]) => name !== own.snapshot);
  const newer = newerVersionOf(own.snapshot);
  const other = setOptions(el("select"), others, against ?? newer?.snapshot);
  const link = (label, name, classes = "") =>
    el(`a.button${classes}`, { href: address(["answer", id], { against: name }) }, label);
  const chooser = field("Replay beside another snapshot", other);
  chooser.classList.add("wide");
  return (
    others.length > 0 &&
    form(
      ".fields",
      () => go(address(["answer", id], { against: other.value })),
      chooser,
      el("button", { type: "submit" }, "Compare"),
      against
        ? link("Show the answer alone")
        : newer && link(`Compare with the newer version, v${newer.version}`, newer.snapshot, ".primary"),
    )
  );
}

export function replayScreen() {
  const [origin, content] = [el("p.origin.optional"), el("div.stack")];
  const [replaying, searching] = [new Latest(), new Latest()];
  let [shownId, record] = [null, null];

  /** A replay does not say who asked, when, or in what words. The audit log does. */
  async function findRecord(id) {
    [shownId, record] = [id, null];
    fill(origin);
    const reply = await searching.run((signal) => get("/api/audit", { query_id: id }, signal));
    const found = reply?.records?.find((each) => each.query_id === id);
    if (!found) return;
    record = found;
    fill(
      origin,
      "Requested by ",
      el("strong", found.user),
      ` on ${localTime(found.at)}`,
      found.question && [": ", el("q", found.question)],
    );
  }

  async function show(route) {
    const {
      name: id,
      query: { against },
    } = route;
    const retry = () => show(route);
    const replay = (body, signal) => post(`/api/replay/${encodeURIComponent(id || "none")}`, body, signal);
    fill(content, waiting("Replaying…"));
    if (id !== shownId) findRecord(id || "none");
    const replies = await replaying.run((signal) =>
      Promise.all([replay({}, signal), against && replay({ snapshot: against }, signal)]),
    );
    if (!replies) return;
    const [own, other] = replies;
    // Only its author can mark the first request wrong. Anyone else marks their own replay of it.
    const markedId = () => (record?.user === state.me.user ? id : own.query_id);
    fill(
      content,
      !own.error && [verdict(own), own.rows && compareForm(id, own, against)],
      own.rows && other
        ? sideBySide(own, other, retry)
        : answerCard(own, { title: "Replayed answer", retry, markedId }),
    );
    if (content.isConnected)
      announce([...content.querySelectorAll(".callout h2")].map((title) => title.textContent).join(". "));
  }

  const lead = "A recorded request, run again with its own grant and parameters, as far as today's policy allows you.";
  return { node: el("div.stack", heading("Replay", lead), origin, content), show };
}
