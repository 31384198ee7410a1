// The form for a token.

import { el, field, form, submitButton } from "./dom.js";
import { brand } from "./shell.js";

/** `signIn` gets the token. `note` says why the form is shown, and `problem` what went wrong. */
export function signInScreen(signIn, { note, problem }) {
  const token = el("input", { type: "password", required: true, autocomplete: "off", spellcheck: "false" });
  const submit = () => {
    const given = token.value.trim();
    token.value = "";
    signIn(given);
  };
  const hint = [
    "The server's operator makes one with ",
    el("code", "stillframe tokens create USER"),
    ". This page does not keep it.",
  ];
  return el(
    "main.sign-in.stack",
    brand(),
    form(
      ".card.stack",
      submit,
      el(
        "header.stack.tight",
        el("h1", "Sign in"),
        el("p.muted", note ?? "Exact answers about your data, as it stood at a cutoff."),
      ),
      problem && el("p.problem.tone-red", { role: "alert" }, problem),
      field("Access token", token, hint),
      submitButton("Sign in"),
    ),
  );
}
