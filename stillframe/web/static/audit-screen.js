// Searching the audit log. The search and the page are in the address.

import { outcomeNames } from "./answer.js";
import { get } from "./api.js";
import { KINDS, recordItem } from "./audit-record.js";
import { el, field, form, heading, setOptions, submitButton } from "./dom.js";
import { counted } from "./numbers.js";
import { Panel } from "./panel.js";
import { address, go } from "./router.js";
import { refreshSnapshots, state } from "./state.js";
import { callout, stateCallout } from "./states.js";

const PAGE = 25;

export function auditScreen() {
  const choice = (pairs) => setOptions(el("select"), [["", "Any"], ...pairs]);
  const controls = {
    text: el("input", { type: "search", maxlength: 200, placeholder: "Question, SQL, snapshot or query id" }),
    user: el("input", { placeholder: "Anyone" }),
    kind: choice(Object.entries(KINDS)),
    outcome: choice(outcomeNames),
  };
  const inputs = () => Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value.trim()]));
  const submit = () => go(address(["audit"], inputs()));
  const panel = new Panel(inputs, submit);
  // The server pages only towards the past, so the way back is remembered here.
  const newerPages = new Map();

  function render(reply, search, before) {
    if (reply.error) return stateCallout(reply, { retry: submit });
    const pageAt = (place) => address(["audit"], { ...search, before: place });
    const link = (label, href) => el("a.button.small", { href }, label);
    const newer = newerPages.get(pageAt(before));
    if (reply.next) newerPages.set(pageAt(reply.next), pageAt(before));
    const pages = el(
      "nav.row.steps",
      { "aria-label": "Pages" },
      before && link("Newest", pageAt("")),
      newer && link("Newer", newer),
      reply.next && link(reply.records.length ? "Older" : "Search further back", pageAt(reply.next)),
    );
    if (!reply.records.length) {
      const title = reply.next ? "Nothing found so far" : before ? "No older records match" : "No records match";
      const advice = reply.next
        ? "The log is long, and the search has not reached its start."
        : "Use fewer words or filters.";
      return callout({ name: "empty", title, symbol: "tray", tone: "neutral" }, el("p", advice), pages);
    }
    return el(
      "div.card.log",
      el(
        "header.row",
        el("h2", { tabindex: -1 }, counted(reply.records.length, "record")),
        el("span.muted", `newest first, in ${state.me.time_zone} time`),
      ),
      el("ol", reply.records.map(recordItem)),
      el(
        "footer.pager",
        el("span.muted", reply.next ? "The log goes further back." : "There are no older ones."),
        pages,
      ),
    );
  }

  const words = field("Words", controls.text);
  words.classList.add("grow");
  const searching = form(
    ".card.fields.search",
    submit,
    words,
    state.me.audit && field("User", controls.user),
    field("Kind", controls.kind),
    field("Outcome", controls.outcome),
    submitButton("Search"),
  );
  searching.addEventListener("input", () => panel.check());
  const lead = state.me.audit
    ? "Every request that your grant covers, by anyone."
    : "Your own requests. An auditor can see them too.";
  return {
    node: el("div.stack", heading("Audit log", lead), searching, panel.node),
    show({ query }, isArriving) {
      for (const [name, control] of Object.entries(controls)) control.value = query[name] ?? "";
      const search = async (wanted, signal) => {
        // The snapshots say which records have a newer version to replay on.
        const [reply] = await Promise.all([
          get("/api/audit", { ...wanted, before: query.before, limit: PAGE }, signal),
          refreshSnapshots(),
        ]);
        return reply;
      };
      panel.run(search, (reply, wanted) => render(reply, wanted, query.before), {
        takeFocus: !isArriving,
        text: "Searching…",
      });
    },
  };
}
