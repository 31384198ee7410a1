// The way to the identity provider, and the form for a token.

import { queryText } from "./api.js";
import { el, field, form, submitButton } from "./dom.js";
import { brand } from "./shell.js";

const FAILURES = new Map([
  ["unknown_user", "Your account has no access to this data. Ask the server's operator for it."],
  ["provider_unreachable", "The identity provider cannot be reached. Try again shortly."],
]);

export const failureText = (code) =>
  FAILURES.get(code) ?? "The sign-in failed. Try again, or tell the server's operator, whose log has the cause.";

function keepPlace({ currentTarget }) {
  currentTarget.search = queryText({ next: location.hash });
}

/** `signIn` gets the token. `note` says why the form is shown, and `problem` what went wrong.
 * `provider` is the identity provider's name, if there is one. */
export function signInScreen(signIn, { note, problem }, provider) {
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
      provider && el("a.button.primary", { href: "/api/sign-in/start", onclick: keepPlace }, `Sign in with ${provider}`),
      field("Access token", token, hint),
      provider ? el("button", { type: "submit" }, "Sign in with the token") : submitButton("Sign in"),
    ),
  );
}
