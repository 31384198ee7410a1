// What the screens share: who is signed in, the snapshots, and the one that is chosen.

import { Latest, get } from "./api.js";

export const state = { me: null, snapshots: [], snapshot: "" };

let events = new EventTarget();
const listing = new Latest();

/** Start afresh for a user, with nothing left of the last one. */
export function resetState(me) {
  listing.cancel();
  events = new EventTarget();
  Object.assign(state, { me, snapshots: [], snapshot: "" });
}

export const onSnapshots = (listener) => events.addEventListener("snapshots", listener);

/** The empty name stands for whichever is the newest when a request runs. */
export function chooseSnapshot(name) {
  state.snapshot = name;
  events.dispatchEvent(new Event("snapshots"));
}

export async function refreshSnapshots() {
  const reply = await listing.run((signal) => get("/api/snapshots", {}, signal));
  if (reply?.snapshots) {
    const sorted = reply.snapshots.sort((a, b) => b.cutoff.localeCompare(a.cutoff) || b.version - a.version);
    if (JSON.stringify(sorted) !== JSON.stringify(state.snapshots)) {
      state.snapshots = sorted;
      chooseSnapshot(state.snapshot);
    }
  }
  return reply;
}

export const keptSnapshots = () => state.snapshots.filter((each) => !each.pruned && !each.withdrawn);

export const defaultSnapshot = () => state.snapshots.find((each) => each.default);

export const snapshotNamed = (name) => state.snapshots.find((each) => each.snapshot === name);

export const chosenSnapshot = () => (state.snapshot ? snapshotNamed(state.snapshot) : defaultSnapshot());

export function newerVersionOf(name) {
  const own = snapshotNamed(name);
  return own && keptSnapshots().find((each) => each.cutoff === own.cutoff && each.version > own.version);
}
