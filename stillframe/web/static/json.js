// JSON with exact numbers. JSON.parse rounds those of over 15 digits, and not every browser shows a reviver the source.

const TOKEN = /\s*([[\]{}:,"]|true|false|null|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)/y;
const WORDS = new Map([
  ["true", true],
  ["false", false],
  ["null", null],
]);

/** A fraction with more digits than a number is sure to keep. */
export class LongDecimal {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }
}

/** Integers that a number cannot hold become BigInt. Objects have no prototype, as their keys are data. */
export function parse(text) {
  let at = 0;

  function next() {
    TOKEN.lastIndex = at;
    const found = TOKEN.exec(text);
    if (!found) throw new SyntaxError(`Not JSON at ${at}`);
    at = TOKEN.lastIndex;
    return found[1];
  }

  function string() {
    const start = at - 1;
    while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
    return JSON.parse(text.slice(start, ++at));
  }

  function until(end, read) {
    for (let token = next(); token !== end; token = next()) read(token === "," ? next() : token);
  }

  function value(token) {
    if (token === '"') return string();
    if (token === "[") {
      const items = [];
      until("]", (first) => items.push(value(first)));
      return items;
    }
    if (token === "{") {
      const members = Object.create(null);
      until("}", () => {
        const name = string();
        next();
        members[name] = value(next());
      });
      return members;
    }
    if (WORDS.has(token)) return WORDS.get(token);
    const number = Number(token);
    if (/^-?(?=[\d.]{17})\d+\.\d+$/.test(token) && String(number) !== token) return new LongDecimal(token);
    return Number.isSafeInteger(number) || /[.eE]/.test(token) ? number : BigInt(token);
  }

  return value(next());
}

export function stringify(value) {
  if (typeof value === "bigint" || value instanceof LongDecimal) return String(value);
  if (Array.isArray(value)) return `[${value.map(stringify).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${stringify(member)}`).join(",")}}`;
}
