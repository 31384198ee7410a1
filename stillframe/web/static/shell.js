// The frame around the screens. A screen is made once, so that coming back finds it as it was left.

import { askScreen } from "./ask-screen.js";
import { auditScreen } from "./audit-screen.js";
import { button, el, fill, heading } from "./dom.js";
import { replayScreen } from "./replay-screen.js";
import { reportsScreen } from "./reports-screen.js";
import { address } from "./router.js";
import { snapshotsScreen } from "./snapshots-screen.js";
import { sqlScreen } from "./sql-screen.js";
import { state } from "./state.js";

// Each makes {node, show}. `show` is optional, and gets the route and whether the screen has just appeared.
const SCREENS = new Map([
  ["ask", askScreen],
  ["reports", reportsScreen],
  ["sql", sqlScreen],
  ["snapshots", snapshotsScreen],
  ["audit", auditScreen],
  ["answer", replayScreen],
]);
const TABS = { ask: "Ask", reports: "Reports", sql: "SQL", snapshots: "Snapshots", audit: "Audit log" };

const lostScreen = () => ({ node: heading("There is no such page", "Check the link, or choose a page above.") });

export const brand = () =>
  el("span.brand", el("img", { src: "/static/logo.svg", alt: "", width: 26, height: 26 }), "Stillframe");

export function shell(signOut) {
  const { user, role, dataset } = state.me;
  const [main, problem] = [el("main"), el("div.optional.page-problem")];
  const made = new Map();
  const tabs = Object.entries(TABS).map(([name, label]) => el("a", { href: address([name]) }, label));
  const focusTitle = () => main.querySelector("h1").focus({ preventScroll: true });
  const bar = el(
    "div.masthead",
    el("div.row", brand(), el("span.dataset", dataset)),
    el("nav.tabs", { "aria-label": "Main" }, tabs),
    el("div.account", el("span.user", { title: `Role: ${role}` }, user), button("Sign out", signOut, ".small")),
  );

  return {
    node: el("div", button("Skip to the content", focusTitle, ".skip"), el("header.top", bar), problem, main),
    problem,
    show(route) {
      const make = SCREENS.get(route.screen) ?? lostScreen;
      if (!made.has(make)) made.set(make, make());
      const screen = made.get(make);
      const isArriving = main.firstChild !== screen.node;
      fill(problem);
      if (isArriving) {
        fill(main, screen.node);
        scrollTo(0, 0);
        focusTitle();
      }
      for (const tab of tabs) {
        if (tab.hash === address([route.screen])) tab.setAttribute("aria-current", "page");
        else tab.removeAttribute("aria-current");
      }
      document.title = `${main.querySelector("h1").textContent} · Stillframe`;
      screen.show?.(route, isArriving);
      // The control that led here may be gone now.
      if (document.activeElement === document.body) focusTitle();
    },
  };
}
