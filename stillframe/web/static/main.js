// Starting up, signing in and out, and following the address.

import { Latest, get, post, sessionEvents, startSession } from "./api.js";
import { fill } from "./dom.js";
import { stringify } from "./json.js";
import { takeRoute } from "./router.js";
import { shell } from "./shell.js";
import { failureText, signInScreen } from "./sign-in.js";
import { refreshSnapshots, resetState, state } from "./state.js";
import { stateCallout } from "./states.js";

const page = document.getElementById("page");
const entering = new Latest();
// It outlives a session that ends by itself, so that the same user finds their work again.
let frame = null;
let lastPlace = "";
const { provider } = await get("/api/sign-in");

const isSignedIn = () => Boolean(frame?.node.isConnected);

function showSignIn(reasons = {}) {
  fill(page, signInScreen(signIn, reasons, provider)).querySelector("a.button, input").focus();
  fill(document.getElementById("announcer"));
  document.title = "Sign in · Stillframe";
}

async function signIn(token) {
  entering.cancel();
  const { error } = await startSession(token);
  if (!error) return enter();
  const isBadToken = error.code === "not_signed_in";
  showSignIn({
    problem: isBadToken
      ? "That token is not valid. It may have expired or been revoked: ask for a new one."
      : error.message,
  });
}

async function signOut() {
  const reply = await post("/api/session/end");
  // The cookie still works, so the page must not look signed out.
  if (reply.error) return fill(frame.problem, stateCallout(reply, { retry: signOut }));
  entering.cancel();
  frame = null;
  resetState(null);
  history.replaceState(null, "", location.pathname);
  lastPlace = "";
  showSignIn({ note: "You have signed out." });
}

async function enter() {
  const me = await entering.run((signal) => get("/api/me", {}, signal));
  if (!me) return;
  if (me.error) {
    if (!isSignedIn() && !(frame && me.error.code === "not_signed_in")) {
      showSignIn({ problem: me.error.code !== "not_signed_in" && me.error.message });
    }
    return;
  }
  // Another user, or another grant, gets nothing of what was on the page.
  if (!frame || stringify(me) !== stringify(state.me)) {
    frame = null;
    fill(page);
    resetState(me);
  }
  if (!(await entering.run(async () => (await refreshSnapshots(), true))) || isSignedIn()) return;
  frame ??= shell(signOut);
  fill(page, frame.node);
  frame.show(takeRoute());
}

function followAddress() {
  const token = /^#token=(.*)/.exec(location.hash)?.[1];
  if (token !== undefined) {
    // Before anything else, so that the token is in neither the address nor the back button's list.
    history.replaceState(null, "", location.pathname + lastPlace);
    return signIn(token);
  }
  const failure = /^#sign-in-failed=(.*)/.exec(location.hash)?.[1];
  if (failure !== undefined) {
    history.replaceState(null, "", location.pathname);
    if (!isSignedIn()) return showSignIn({ problem: failureText(failure) });
  }
  lastPlace = location.hash;
  if (!isSignedIn()) return enter();
  frame.show(takeRoute());
  if (!["#/snapshots", "#/audit"].some((place) => lastPlace.startsWith(place))) refreshSnapshots();
}

sessionEvents.addEventListener("ended", () => {
  if (isSignedIn()) showSignIn({ note: "Your session has ended. Sign in to go on where you were." });
});
// Tabs share the cookie, so another may have signed out, or in as someone else.
document.addEventListener("visibilitychange", () => document.hidden || (isSignedIn() && enter()));
window.addEventListener("hashchange", followAddress);
followAddress();
