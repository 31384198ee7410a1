// A searchable list of the tables and columns that the user is granted.

import { Latest, get } from "./api.js";
import { badge, button, disclosure, el, field, fill } from "./dom.js";
import { counted } from "./numbers.js";
import { onSnapshots, state } from "./state.js";
import { stateCallout } from "./states.js";

const MOST_TABLES = 100;
const MOST_OPENED = 8;
// Names that SQLite would take for its own words.
const RESERVED = new Set(
  `add all alter and as autoincrement between case cast check collate commit constraint create cross current_date
  current_time current_timestamp default deferrable delete distinct drop else escape except exists false foreign from
  full group having in index inner insert intersect into is isnull join left limit natural not nothing notnull null on
  or order outer primary raise references returning right select set table then to transaction true union unique
  update using values when where with`.split(/\s+/),
);

export const sqlName = (name) =>
  /^[a-z_]\w*$/i.test(name) && !RESERVED.has(name.toLowerCase()) ? name : `"${name.replaceAll('"', '""')}"`;

const has = (words, ...texts) => words.every((word) => texts.join(" ").toLowerCase().includes(word));

function columnItem(name, column, table, insert) {
  const notes = [
    column.description,
    column.values && `One of: ${Object.keys(column.values).join(", ")}.`,
    column.null_means && `NULL: ${column.null_means}`,
  ].filter(Boolean);
  return el(
    "li",
    el(
      "div.row",
      button([el("span.unseen", "Insert "), name], () => insert(sqlName(name)), ".plain.name"),
      table.key.includes(name) && badge("key"),
      el("span.hint.type", [column.type, column.unit].filter(Boolean).join(", ")),
    ),
    notes.length > 0 && el("p.hint", notes.join(" ")),
  );
}

function tableItem({ name, table, columns }, isOpen, insert) {
  const node = disclosure(el("code", name));
  // A catalog can have thousands of columns, so a table's are made when it opens.
  const open = () => {
    if (node.children.length > 1) return;
    const joins = table.references.map((each) => el("p.hint", `Joins ${each.table} on ${each.columns.join(", ")}.`));
    const about = el(
      "p.hint",
      [table.description, table.grain && `A row is ${table.grain}.`].filter(Boolean).join(" "),
    );
    const use = button("Insert the table's name", () => insert(sqlName(name)), ".plain");
    node.append(
      el(
        "div",
        about,
        joins,
        use,
        el(
          "ul",
          columns.map(([key, column]) => columnItem(key, column, table, insert)),
        ),
      ),
    );
  };
  node.addEventListener("toggle", open);
  node.open = isOpen;
  if (isOpen) open();
  return node;
}

function termItem([name, { definition, meanings }]) {
  const lines = Object.entries(meanings).map(([meaning, each]) => `${meaning}: ${each.definition}`);
  return el(
    "li",
    el("strong", name),
    [definition, ...lines].map((text) => text && el("p.hint", text)),
  );
}

/** `insert` gets a name as SQL. `loaded` gets each catalog. */
export function schemaBrowser(insert, loaded) {
  const search = el("input", { type: "search", placeholder: "Search names and descriptions", oninput: () => draw() });
  const [list, count] = [el("div.tables"), el("p.hint", { role: "status" })];
  const listing = new Latest();
  let catalog = null;

  function draw() {
    if (!catalog) return;
    if (catalog.error) return fill(list, stateCallout(catalog, { retry: load }));
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = Object.entries(catalog.tables).flatMap(([name, table]) => {
      const columns = Object.entries(table.columns).filter(
        ([key, column]) =>
          has(words, name, table.description) ||
          has(words, name, key, column.description, ...Object.keys(column.values ?? {})),
      );
      return columns.length ? [{ name, table, columns }] : [];
    });
    const terms = Object.entries(catalog.glossary).filter(([name, term]) => has(words, name, ...term.synonyms));
    const tooMany = found.length > MOST_TABLES && `. Search to see more than the first ${MOST_TABLES}.`;
    fill(count, counted(found.length, "table"), words.length ? " found" : " granted", tooMany);
    fill(
      list,
      found
        .slice(0, MOST_TABLES)
        .map((each) => tableItem(each, words.length > 0 && found.length <= MOST_OPENED, insert)),
      terms.length > 0 && disclosure("Glossary", el("ul", terms.map(termItem))),
    );
  }

  async function load() {
    const reply = await listing.run((signal) => get("/api/catalog", { snapshot: state.snapshot }, signal));
    if (!reply || JSON.stringify(reply) === JSON.stringify(catalog)) return;
    catalog = reply;
    fill(count);
    draw();
    if (!reply.error) loaded(reply);
  }

  onSnapshots(load);
  return {
    node: el("aside.card.schema", { "aria-label": "Granted schema" }, field("Your tables", search), count, list),
    load,
  };
}
