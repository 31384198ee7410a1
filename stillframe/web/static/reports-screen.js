// The approved reports that the user may run on the chosen snapshot.

import { Latest, get } from "./api.js";
import { el, fill, heading } from "./dom.js";
import { stringify } from "./json.js";
import { waiting } from "./panel.js";
import { reportForm } from "./report-form.js";
import { snapshotField } from "./request-fields.js";
import { address } from "./router.js";
import { onSnapshots, state } from "./state.js";
import { callout, stateCallout } from "./states.js";

export function reportsScreen() {
  const [menu, place, answer] = [
    el("nav.menu.optional", { "aria-label": "Reports" }),
    el("div.grow", waiting("Loading…")),
    el("div"),
  ];
  const listing = new Latest();
  // A form keeps its values and its answer for as long as its report stays the same.
  const forms = new Map();
  const otherSnapshot = el("div.fields", snapshotField().node);
  let [reply, name, draft] = [null, "", null];

  function withoutForm(problem) {
    fill(place, el("div.card.stack", problem, otherSnapshot));
    fill(answer);
  }

  function draw() {
    const reports = reply.reports ?? [];
    const report = name ? reports.find((each) => each.name === name) : reports[0];
    const link = (each) =>
      el("a", { href: address(["reports", each.name]), "aria-current": each === report && "page" }, each.title);
    if (menu.dataset.shows !== (menu.dataset.shows = stringify([reports, report?.name ?? ""])))
      fill(menu, reports.map(link));
    if (reply.error) return withoutForm(stateCallout(reply, { retry: load }));
    if (!report) {
      const title = name ? `You have no report “${name}” on this snapshot` : "You have no reports on this snapshot";
      const why = el(
        "p",
        "A report is listed only if your grant holds all that it reads. Choose another snapshot, or write SQL.",
      );
      return withoutForm(callout({ name: "no-report", title, symbol: "tray", tone: "neutral" }, why));
    }
    const key = stringify(report);
    if (!forms.has(key)) forms.set(key, reportForm(report));
    const { node, panel, take } = forms.get(key);
    if (draft) take(draft);
    draft = null;
    // Putting a form back in its own place would drop the keyboard's focus.
    if (place.firstChild !== node) {
      fill(place, node);
      fill(answer, panel.node);
    }
  }

  async function load() {
    const loaded = await listing.run((signal) => get("/api/reports", { snapshot: state.snapshot }, signal));
    if (!loaded) return;
    reply = loaded;
    draw();
  }

  onSnapshots(() => {
    for (const { panel } of forms.values()) panel.check();
    load();
  });
  return {
    node: el(
      "div.stack",
      heading("Reports", "Approved SQL, with a statement of what its rows establish."),
      el("div.with-menu", menu, place),
      answer,
    ),
    show(route) {
      ({ name, draft } = route);
      const isFromMenu = menu.contains(document.activeElement);
      if (reply?.reports) draw();
      if (isFromMenu) place.querySelector("h2")?.focus();
      else load();
    },
  };
}
