// The place where a form's answer appears. It shows only the latest request's, and says when the form has moved on.

import { Latest } from "./api.js";
import { announce, button, el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { stringify } from "./json.js";
import { counted } from "./numbers.js";
import { refreshSnapshots, snapshotNamed } from "./state.js";
import { stateTitle } from "./states.js";

const LEAST_IN_VIEW = 280;
const CHANGED = "The inputs have changed. What follows is for the earlier ones.";

export const waiting = (text, ...children) => el("div.card.waiting", el("span.spinner"), el("span", text), children);

function inWords(reply) {
  const rows = reply.rows && `${counted(reply.rows.length, "row")}.`;
  return reply.clarification?.question ?? [stateTitle(reply), rows].filter(Boolean).join(". ");
}

export class Panel {
  #latest = new Latest();
  #banner = el("div.changed", { hidden: true });
  #content = el("div.content");
  #inputs;
  #shownFor = null;
  node = el("section.panel", { "aria-label": "Result" }, this.#banner, this.#content);

  /** `inputs` reads the form as it is now, and `again` submits it. */
  constructor(inputs, again) {
    this.#inputs = inputs;
    fill(this.#banner, icon("warning"), el("span", CHANGED), button("Run again", again, ".small"));
  }

  /** Without `takeFocus`, the keyboard stays where it is, as suits an editor. */
  async run(request, render, { takeFocus = true, text = "Working…" } = {}) {
    const inputs = this.#inputs();
    const [sentFor, hadFocus] = [stringify(inputs), this.node.contains(document.activeElement)];
    const stop = () => {
      this.clear();
      fill(
        this.#content,
        el("p.muted", { tabindex: -1 }, "Stopped waiting. The server may still finish the request."),
      ).firstChild.focus();
    };
    this.#show(null, waiting(text, button("Stop waiting", stop, ".small")));
    announce(text);
    const focused = document.activeElement;
    const reply = await this.#latest.run((signal) => request(inputs, signal));
    if (!reply) return;
    // Someone who has gone on to another control is not pulled away from it.
    const hasMoved =
      ![focused, document.body].includes(document.activeElement) && !this.node.contains(document.activeElement);
    this.#show(sentFor, render(reply, inputs));
    if (reply.snapshot && !snapshotNamed(reply.snapshot)) refreshSnapshots();
    if (!this.node.isConnected) return;
    announce(this.#banner.hidden ? inWords(reply) || "Done." : CHANGED);
    if (hasMoved || !this.#banner.hidden) return;
    const title = this.#content.querySelector("h2");
    if (takeFocus || hadFocus) title?.focus({ preventScroll: true });
    const below = this.node.getBoundingClientRect().top - (innerHeight - LEAST_IN_VIEW);
    // An editor that keeps the focus stays in view as far as it can.
    if (below > 0 && takeFocus) this.node.scrollIntoView();
    else if (below > 0) scrollBy(0, below);
  }

  /** Call it whenever an input may have changed. */
  check() {
    const isOutdated = this.#shownFor !== null && this.#shownFor !== stringify(this.#inputs());
    if (isOutdated && this.#banner.hidden && this.node.isConnected) announce(CHANGED);
    this.#banner.hidden = !isOutdated;
    this.node.classList.toggle("outdated", isOutdated);
    // A choice made here would go with inputs that it was not asked about.
    for (const steps of this.#content.querySelectorAll(".steps")) steps.inert = isOutdated;
  }

  clear() {
    this.#latest.cancel();
    this.#show(null, null);
  }

  #show(inputs, content) {
    this.#shownFor = inputs;
    fill(this.#content, content);
    this.check();
  }
}
