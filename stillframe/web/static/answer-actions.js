// What can be done with an answer: download it, link to it, or mark it wrong.

import { get, post } from "./api.js";
import { announce, button, el, field, fill, form, submitButton } from "./dom.js";
import { icon } from "./icons.js";
import { address } from "./router.js";
import { stateCallout, stateTitle } from "./states.js";

function save({ name, file }) {
  const href = URL.createObjectURL(file);
  el("a", { href, download: name }).click();
  // The browser reads the file after the click has returned.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** `markedId` gives the id to mark wrong, where that is not the result's own. */
export function answerActions(result, markedId = () => result.query_id) {
  const drawer = el("div.drawer");
  const action = (symbol, label, act) => button([icon(symbol), label], act, ".small");
  const markButton = action("flag", "Mark as wrong", askWhy);

  function failed(reply, place = drawer) {
    fill(place, stateCallout(reply));
    announce(stateTitle(reply));
  }

  async function download(format) {
    announce("Preparing the download.");
    const reply = await get(`/api/exports/${result.query_id}`, { format });
    if (!reply.file) return failed(reply);
    save(reply);
    announce(`Downloaded ${reply.name}.`);
  }

  async function showLink() {
    const id = result.matches ? result.replay_of : result.query_id;
    const link = el("input", { readonly: true, value: new URL(address(["answer", id]), location.href) });
    const copied = el("span");
    fill(
      drawer,
      field("Link to this answer", link, [copied, "It opens for its author, and for auditors whose grant covers it."]),
    );
    link.focus();
    link.select();
    try {
      await navigator.clipboard.writeText(link.value);
      announce(fill(copied, "Copied. ").textContent);
    } catch {
      // Without leave to use the clipboard, the link is selected for copying by hand.
    }
  }

  function askWhy() {
    const comment = el("textarea", { rows: 2, maxlength: 4000, required: true });
    const [send, problem] = [submitButton("Put on record"), el("div.drawer")];
    const close = (...children) => {
      fill(drawer, children);
      markButton.focus();
    };
    const submit = async () => {
      send.disabled = true;
      const reply = await post(`/api/mark-wrong/${markedId()}`, { comment: comment.value });
      send.disabled = false;
      if (reply.error) return failed(reply, problem);
      close(el("p.done", icon("check"), "Marked as wrong. Your comment is in the audit log."));
      announce(drawer.textContent);
    };
    const why = field("What is wrong with this answer?", comment, "Say what you expected. Auditors can read this.");
    fill(
      drawer,
      form(
        ".stack.tight",
        submit,
        why,
        el(
          "div.row",
          send,
          button("Cancel", () => close()),
        ),
        problem,
      ),
    );
    comment.focus();
  }

  return el(
    "div.stack.tight",
    el(
      "div.row",
      { role: "group", "aria-label": "Actions" },
      action("download", "CSV", () => download("csv")),
      action("download", "Parquet", () => download("parquet")),
      action("link", "Copy link", showLink),
      markButton,
    ),
    drawer,
  );
}
