// Line icons on a grid of 24. Each state has its own, so that colour is never the only sign.

import { svg } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";
const PATHS = {
  check: `${RING}M8 12.5l2.7 2.7L16 9.5`,
  info: `${RING}M12 11v5M12 8v.01`,
  question: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.7 2.2c-.8.5-1.2 1-1.2 1.8M12 16.5v.01`,
  clock: `${RING}M12 7v5l3 2`,
  cross: `${RING}M9 9l6 6M15 9l-6 6`,
  warning: "M12 4L2.5 20h19zM12 10v4.5M12 17.3v.01",
  tray: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  scissors: "M3 6.5a3 3 0 1 0 6 0a3 3 0 1 0-6 0M3 17.5a3 3 0 1 0 6 0a3 3 0 1 0-6 0M8.5 8.2L21 18M8.5 15.8L21 6",
  hourglass: "M6 3h12M6 21h12M7.5 3v4l9 10v4M16.5 3v4l-9 10v4",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4M12 15v2",
  shield: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6zM9 12h6",
  pencil: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  gap: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M9.5 9.5l5 5M14.5 9.5l-5 5",
  download: "M12 4v11M7.5 11l4.5 4.5l4.5-4.5M5 20h14",
  link: "M10 14a4 4 0 0 0 5.7 0l3.5-3.5a4 4 0 0 0-5.7-5.7l-1 1M14 10a4 4 0 0 0-5.7 0l-3.5 3.5a4 4 0 0 0 5.7 5.7l1-1",
  flag: "M5 21V4h13l-2.5 4.5L18 13H5",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
