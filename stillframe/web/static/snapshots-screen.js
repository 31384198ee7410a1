// The timeline of cutoffs and versions, and the difference between two.

import { get } from "./api.js";
import { buildForm } from "./build-form.js";
import { diffCard } from "./diff.js";
import { badge, button, el, field, fill, form, heading, setOptions, submitButton } from "./dom.js";
import { Panel } from "./panel.js";
import { snapshotOptions } from "./request-fields.js";
import { address, go } from "./router.js";
import { chooseSnapshot, keptSnapshots, onSnapshots, refreshSnapshots, state } from "./state.js";
import { stateCallout } from "./states.js";
import { localTime } from "./time.js";

const CUTOFFS_AT_ONCE = 8;
const ROWS_LISTED = 200;

function status({ pruned, withdrawn, unsupported, newest, stale }) {
  if (withdrawn) return badge("Withdrawn", "red");
  if (pruned) return badge("Pruned", "slate");
  if (unsupported) return badge("Its data was taken back", "red");
  if (!newest) return badge("Superseded");
  return stale ? badge("Later data has arrived", "amber") : badge("Current", "green");
}

function versionItem(listed) {
  const kept = keptSnapshots();
  // The version before it or, for a first version, the newest of the cutoff before.
  const earlier = kept[kept.indexOf(listed) + 1];
  const query = () => {
    chooseSnapshot(listed.snapshot);
    go(address(["ask"]));
  };
  const since = earlier && (earlier.cutoff === listed.cutoff ? `v${earlier.version}` : localTime(earlier.cutoff));
  return el(
    "li.version",
    el("div.row", el("strong", `Version ${listed.version}`), status(listed)),
    el("p.hint", `${listed.snapshot}, published `, el("span.figure", localTime(listed.published_at))),
    kept.includes(listed) &&
      el(
        "div.row.spread",
        button("Query it", query, ".plain"),
        earlier &&
          el(
            "a",
            { href: address(["snapshots"], { before: earlier.snapshot, after: listed.snapshot }) },
            `Changes since ${since}`,
          ),
      ),
  );
}

function timeline() {
  const node = el("div.stack.tight");
  let most = CUTOFFS_AT_ONCE;

  function draw() {
    const cutoffs = [...new Set(state.snapshots.map((each) => each.cutoff))];
    const item = (cutoff) =>
      el(
        "li",
        el("h3", { tabindex: -1 }, localTime(cutoff)),
        el("ul", state.snapshots.filter((each) => each.cutoff === cutoff).map(versionItem)),
      );
    const showMore = () => {
      const firstNew = most;
      most *= 3;
      draw();
      node.querySelectorAll("h3")[firstNew].focus();
    };
    fill(
      node,
      cutoffs.length
        ? el("ol.timeline", cutoffs.slice(0, most).map(item))
        : el("p.muted", "No snapshot has been published yet."),
      cutoffs.length > most &&
        el("div", button(`Show earlier cutoffs (${cutoffs.length - most} more)`, showMore, ".small")),
    );
  }

  onSnapshots(draw);
  draw();
  return el(
    "section.card.stack.tight",
    el("h2", "Timeline"),
    el("p.muted", `Cutoffs in ${state.me.time_zone} time, newest first.`),
    node,
  );
}

async function compare({ before, after }, signal) {
  const [diff, ...catalogs] = await Promise.all([
    get("/api/snapshots/diff", { before, after, limit: ROWS_LISTED }, signal),
    ...[before, after].map((snapshot) => get("/api/catalog", { snapshot }, signal)),
  ]);
  // Without its catalog, an amount would be shown with no unit.
  return [diff, ...catalogs].find((reply) => reply.error) ?? { ...diff, catalogs };
}

export function snapshotsScreen() {
  const [before, after] = [el("select", { required: true }), el("select", { required: true })];
  const inputs = () => ({ before: before.value, after: after.value });
  const submit = () => go(address(["snapshots"], inputs()));
  const panel = new Panel(inputs, submit);
  const problem = el("div.optional");

  function offer(chosen) {
    const options = snapshotOptions();
    for (const [control, name, usual] of [
      [before, chosen.before, options[1]],
      [after, chosen.after, options[0]],
    ]) {
      // A link may name a snapshot that is not there. The server then says so.
      const unlisted = name && !options.some(([each]) => each === name) ? [[name]] : [];
      setOptions(control, [...options, ...unlisted], name || usual?.[0]);
    }
    panel.check();
  }

  async function refresh() {
    const reply = await refreshSnapshots();
    if (reply) fill(problem, reply.error && stateCallout(reply, { retry: refresh }));
  }

  const comparing = form(
    ".card.stack.tight",
    submit,
    el("h2", "Compare two snapshots"),
    el("p.muted", "You see the differences within your own grant."),
    el("div.fields.even", field("Before", before), field("After", after), submitButton("Compare")),
  );
  comparing.addEventListener("input", () => panel.check());
  onSnapshots(() => offer(inputs()));
  const lead = "A snapshot holds the events before its cutoff and never changes. Late data makes a new version.";
  return {
    node: el(
      "div.stack",
      heading("Snapshots", lead),
      problem,
      el("div.with-timeline", timeline(), el("div.stack", comparing, panel.node, state.me.audit && buildForm())),
    ),
    show({ query }) {
      offer({ ...inputs(), ...query });
      refresh();
      if (!query.before || !query.after) return panel.clear();
      panel.run(
        compare,
        (reply) => (reply.error ? stateCallout(reply, { retry: submit }) : diffCard(reply, reply.catalogs)),
        { text: "Comparing…" },
      );
    },
  };
}
