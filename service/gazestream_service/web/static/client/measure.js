// Word boxes and AOIs, measured where the browser has drawn them.

import { frame } from "./screen.js";

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

/** The text as it is rendered, with a space wherever a break or a block parts words, and where each node starts. */
function flatten(element, flat = { text: "", nodes: [] }) {
  const style = getComputedStyle(element);
  if (style.display === "none" || element.localName === "rt") return flat;
  const parts =
    !["inline", "contents", "ruby"].includes(style.display) || ["br", "img"].includes(element.localName);
  if (parts) flat.text += " ";
  for (const node of element.childNodes) {
    if (node.nodeType === Node.ELEMENT_NODE) flatten(node, flat);
    else if (node.nodeType === Node.TEXT_NODE && style.visibility === "visible") {
      flat.nodes.push({ node, start: flat.text.length, end: flat.text.length + node.length });
      flat.text += node.data;
    }
  }
  if (parts) flat.text += " ";
  return flat;
}

/** Start and end of each word. Scripts without spaces are cut by the browser's dictionary. */
function* wordSpans(text) {
  for (const { 0: run, index } of text.matchAll(/[^\s\u200b]+/g)) {
    const segments = UNSPACED.test(run)
      ? [...new Intl.Segmenter([], { granularity: "word" }).segment(run)]
      : [];
    const cuts = segments.filter((segment) => segment.isWordLike).slice(1);
    const starts = [0, ...cuts.map((segment) => segment.index), run.length];
    for (let n = 1; n < starts.length; n++) yield [index + starts[n - 1], index + starts[n]];
  }
}

/** One box for a word's pieces. A word broken over two lines keeps its number, and its longer part. */
function wordBox(pieces) {
  const lines = [];
  for (const { left, top, right, bottom } of pieces.filter((piece) => piece.width && piece.height)) {
    const line = lines.find((box) => (top + bottom) / 2 > box.top && (top + bottom) / 2 < box.bottom);
    if (!line) lines.push({ left, top, right, bottom });
    else Object.assign(line, { left: Math.min(line.left, left), right: Math.max(line.right, right) });
  }
  return lines.sort((a, b) => b.right - b.left - (a.right - a.left))[0];
}

function* words(element, range) {
  const { text, nodes } = flatten(element);
  let first = 0;
  for (const [start, end] of wordSpans(text)) {
    while (nodes[first].end <= start) first++;
    const pieces = [];
    for (let n = first; nodes[n]?.start < end; n++) {
      range.setStart(nodes[n].node, Math.max(start - nodes[n].start, 0));
      range.setEnd(nodes[n].node, Math.min(end, nodes[n].end) - nodes[n].start);
      pieces.push(...range.getClientRects());
    }
    const box = wordBox(pieces);
    if (box) yield { text: text.slice(start, end).replaceAll("\u00ad", ""), box };
  }
}

/** The part of the viewport in which an element's content can be seen. */
function windowOnto(element, known) {
  if (!element || element === document.body)
    return { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  if (!known.has(element)) {
    const { overflow, position } = getComputedStyle(element);
    const outer = windowOnto(position === "fixed" ? null : element.parentElement, known);
    const own = overflow === "visible" ? outer : element.getBoundingClientRect();
    const [left, top] = [Math.max(outer.left, own.left), Math.max(outer.top, own.top)];
    known.set(element, {
      left,
      top,
      right: Math.min(outer.right, own.right),
      bottom: Math.min(outer.bottom, own.bottom),
    });
  }
  return known.get(element);
}

/** What is scrolled out of sight is moved off the screen, lest gaze on whatever covers it count as reading. */
function onScreen(box, visible, { origin, scale, size_px }) {
  const [across, down] = [
    ["left", "right"],
    ["top", "bottom"],
  ].map(([low, high], axis) => {
    let start = origin[axis] + box[low] * scale;
    if (box[high] <= visible[low]) start -= Math.max(origin[axis] + visible[low] * scale, 0);
    else if (box[low] >= visible[high])
      start += Math.max(size_px[axis] - origin[axis] - visible[high] * scale, 0);
    return [start, Math.max((box[high] - box[low]) * scale, 0.01)];
  });
  return [across[0], down[0], across[1], down[1]].map((px) => Math.round(px * 100) / 100);
}

/** A sentence's words. Scrolling moves a sentence whole, so `known` saves measuring each word again. */
function wordsOf(element, range, known) {
  const now = element.getBoundingClientRect();
  const then = known.get(element)?.rect;
  const sameSize = then && Math.abs(then.width - now.width) + Math.abs(then.height - now.height) < 0.1;
  if (!sameSize || !now.width) known.set(element, { rect: now, found: [...words(element, range)] });
  const { rect, found } = known.get(element);
  const [dx, dy] = [now.left - rect.left, now.top - rect.top];
  return found.map(({ text, box: { left, top, right, bottom } }) => ({
    text,
    box: { left: left + dx, top: top + dy, right: right + dx, bottom: bottom + dy },
  }));
}

/** The layout of what is marked in `root`. The caller empties `known` whenever text may have changed. */
export function measure(client, root = document.body, known = new Map()) {
  const [place, windows, range] = [frame(client), new Map(), new Range()];
  const marked = (selector) => [root, ...root.querySelectorAll(selector)].filter((e) => e.matches(selector));
  const rectOf = (box, within) => onScreen(box, windowOnto(within, windows), place);
  const layout = { aois: [], sentences: [] };
  for (const element of marked("[data-aoi]").filter(isShown)) {
    const rect = rectOf(element.getBoundingClientRect(), element.parentElement);
    layout.aois.push({ name: element.dataset.aoi, rect });
  }
  const directions = new Set();
  for (const [index, element] of marked("[data-sentence]").entries()) {
    const found = wordsOf(element, range, known).map(({ text, box }) => ({
      text,
      rect: rectOf(box, element),
    }));
    if (!found.length) continue;
    layout.sentences.push({ name: element.dataset.sentence || `s${index + 1}`, words: found });
    directions.add(getComputedStyle(element).direction);
  }
  if (directions.has("rtl") && !directions.has("ltr")) layout.direction = "rtl";
  return layout;
}
