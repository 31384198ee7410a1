// Times as the business sees them, whatever zone the browser is in.

import { state } from "./state.js";

const DAY = 86_400_000;
const formats = new Map();

function formatIn(timeZone) {
  if (!formats.has(timeZone)) {
    const two = Object.fromEntries(["month", "day", "hour", "minute", "second"].map((part) => [part, "2-digit"]));
    formats.set(timeZone, new Intl.DateTimeFormat("en-US", { timeZone, hourCycle: "h23", year: "numeric", ...two }));
  }
  return formats.get(timeZone);
}

/** As 2026-09-08 09:00, with seconds if there are any. */
export function localTime(instant, zone = state.me.time_zone) {
  const date = new Date(instant);
  try {
    const parts = Object.fromEntries(
      formatIn(zone)
        .formatToParts(date)
        .map(({ type, value }) => [type, value]),
    );
    const seconds = parts.second === "00" ? "" : `:${parts.second}`;
    return `${parts.year.padStart(4, "0")}-${parts.month}-${parts.day} ${parts.hour}:${parts.minute}${seconds}`;
  } catch {
    // A browser may not know a new zone. The Z then shows that this is UTC.
    return date.toISOString();
  }
}

export const localDate = (instant, zone) => localTime(instant, zone).slice(0, 10);

export const addDays = (date, days) => new Date(Date.parse(date) + days * DAY).toISOString().slice(0, 10);

/** A result's window as FIRST..LAST. Its own end is excluded. */
export const windowDays = ({ start_utc, end_utc }, zone) =>
  `${localDate(start_utc, zone)}..${localDate(Date.parse(end_utc) - 1000, zone)}`;

export function daysInWords(days) {
  const [first, last = first] = days.split("..");
  // The server writes an open end as the year 1000 or 2999.
  if (first < "1001") return `Up to ${last}`;
  if (last >= "2999") return `From ${first}`;
  return first === last ? first : `${first} to ${last}`;
}

export const snapshotLabel = (listed) => `${localTime(listed.cutoff)} · v${listed.version}`;

/** The instant of a local date and time, or null if a change of the clocks skips or repeats it. */
export function utcOfLocal(date, time) {
  const asIfUtc = Date.parse(`${date}T${time}Z`);
  const offsetAt = (instant) => Date.parse(`${localTime(instant).replace(" ", "T")}Z`) - instant;
  const guesses = new Set([-DAY, DAY].map((away) => asIfUtc - offsetAt(asIfUtc + away)));
  const fitting = [...guesses].filter((instant) => instant + offsetAt(instant) === asIfUtc);
  return fitting.length === 1 ? new Date(fitting[0]).toISOString().replace(".000", "") : null;
}
