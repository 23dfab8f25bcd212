// Orders the tokens of a line that mixes directions. It is Unicode's bidirectional algorithm (UAX #9) with whole tokens in
// place of characters; the browser orders the characters within each.

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;
const OPENING = "([{";
const CLOSING = ")]}";

/** @typedef {"left" | "right" | "number" | "neutral"} Kind Which way a token runs. */

/** @type {(token: string) => Kind} */
function kindOf(token) {
  const letter = token.match(/\p{L}/u)?.[0];
  if (letter) return RIGHT_TO_LEFT.test(letter) ? "right" : "left";
  return /\p{Nd}/u.test(token) ? "number" : "neutral";
}

/** A number runs with the right-to-left text around it. @type {(kind: Kind) => Kind} */
const pull = (kind) => (kind === "number" ? "right" : kind);

/**
 * Rule N0: both brackets of a pair go the same way.
 * @type {(tokens: string[], kinds: Kind[], base: Kind) => void}
 */
function resolveBrackets(tokens, kinds, base) {
  /** @type {{token: number, before: Kind, inside: Set<Kind>}[]} */
  const open = [];
  let before = base;
  tokens.forEach((token, index) => {
    const last = open.at(-1);
    if (kinds[index] !== "neutral") {
      before = pull(kinds[index]);
      last?.inside.add(before);
    } else if (OPENING.includes(token)) {
      open.push({ token: index, before, inside: new Set() });
    } else if (last && CLOSING[OPENING.indexOf(tokens[last.token])] === token) {
      open.pop();
      last.inside.forEach((kind) => open.at(-1)?.inside.add(kind));
      if (last.inside.size > 0)
        before = kinds[last.token] = kinds[index] = last.inside.has(base) ? base : last.before;
    }
  });
}

/**
 * Whether a paragraph runs from right to left, and each token's level: those of an odd one run so too. Most of its words
 * decide, and not the first, which may be a name in another script.
 * @type {(tokens: string[]) => {isRightToLeft: boolean, levels: number[]}}
 */
export function directionsOf(tokens) {
  const kinds = tokens.map(kindOf);
  const words = kinds.filter((kind) => kind === "left" || kind === "right");
  const surplus = 2 * words.filter((kind) => kind === "right").length - words.length;
  const isRightToLeft = surplus > 0 || (surplus === 0 && words[0] === "right");
  const base = isRightToLeft ? "right" : "left";
  // Rule W7: a number after a left-to-right word is part of that text.
  let lastWord = base;
  kinds.forEach((kind, index) => {
    if (kind === "left" || kind === "right") lastWord = kind;
    else if (kind === "number" && lastWord === "left") kinds[index] = "left";
  });
  resolveBrackets(tokens, kinds, base);
  // Rules N1 and N2: punctuation goes the way of both its neighbours, or else the paragraph's.
  for (let start = 0, end = 0; start < kinds.length; start = ++end) {
    while (kinds[end] === "neutral") end++;
    const [before, after] = [kinds[start - 1] ?? base, kinds[end] ?? base].map(pull);
    kinds.fill(before === after ? before : base, start, end);
  }
  const levels = kinds.map((kind) => (kind === "right" ? 1 : kind === "number" || isRightToLeft ? 2 : 0));
  return { isRightToLeft, levels };
}

/**
 * Rule L2: the tokens start..end of one line, from left to right.
 * @type {(levels: number[], start: number, end: number) => number[]}
 */
export function leftToRight(levels, start, end) {
  const order = Array.from({ length: end - start }, (_, index) => start + index);
  for (const level of [2, 1]) {
    for (let first = 0, last = 0; first < order.length; first = ++last) {
      while (last < order.length && levels[order[last]] >= level) last++;
      order.splice(first, last - first, ...order.slice(first, last).reverse());
    }
  }
  return order;
}
