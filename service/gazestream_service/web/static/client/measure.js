// The layout of a page: word boxes and AOIs in the tracker's pixels, where they can be seen.

import { frame } from "./screen.js";
import { isDrawn, isSeenAt, outOfFrame, seenPart, withEverythingFound } from "./sight.js";
import { wordsOf } from "./words.js";

const PICTURES = "img, svg, canvas, video";
const HURRIED_WORDS = 10;

/** What matches in `root`, in the page's order, with what is in its frames from the same origin. */
function within(root, selector) {
  return [root, ...root.querySelectorAll(`${selector}, iframe`)].flatMap((element) => {
    const own = element.matches(selector) ? [element] : [];
    const inner = element.contentDocument?.body;
    return inner && isDrawn(element) ? [...own, ...within(inner, selector)] : own;
  });
}

/** The documents that `root` and its frames are in. */
export const documentsOf = (root) => [...new Set([document, root.ownerDocument, ...framedPages(root)])];
const framedPages = (root) => within(root, "iframe").flatMap((element) => element.contentDocument ?? []);

/** A box of the page that `element` is on, in the viewport of the client's page. */
function inOurPage(element, box) {
  const holder = element.ownerDocument !== document && element.ownerDocument.defaultView.frameElement;
  if (!holder) return box;
  const [left, top] = outOfFrame(holder, box.left, box.top);
  const [right, bottom] = outOfFrame(holder, box.right, box.bottom);
  return inOurPage(holder, { left, top, right, bottom });
}

/** Each word is asked about at its middle. In a hurry, a few words between two that show on a line show too. */
function placesOfWords(words, hurried) {
  const seen = [];
  const ask = (n) => {
    const { holder, box } = words[n];
    seen[n] ??= isSeenAt(holder, (box.left + box.right) / 2, (box.top + box.bottom) / 2);
    return seen[n];
  };
  function settle(first, last) {
    const bothShow = [ask(first), ask(last)].every(Boolean);
    const areNear = last - first <= HURRIED_WORDS && words[first].box.top === words[last].box.top;
    if (hurried && bothShow && areNear) for (let n = first; n < last; n++) seen[n] = true;
    else if (last - first > 1) {
      const middle = Math.floor((first + last) / 2);
      settle(first, middle);
      settle(middle, last);
    }
  }
  settle(0, words.length - 1);
  return words.map(({ text, holder, box }, n) => ({ text, seen: seen[n], box: inOurPage(holder, box) }));
}

/** An element is cut down to the part of it that shows. */
function placeOfElement(element) {
  const parts = [...element.getClientRects()].flatMap((box) => seenPart(element, box) ?? []);
  if (!parts.length) return { seen: false, box: inOurPage(element, element.getBoundingClientRect()) };
  const [left, top] = ["left", "top"].map((side) => Math.min(...parts.map((part) => part[side])));
  const [right, bottom] = ["right", "bottom"].map((side) => Math.max(...parts.map((part) => part[side])));
  return { seen: true, box: inOurPage(element, { left, top, right, bottom }) };
}

/** A sentence has `words` or, if it is to be taken whole or is a picture, one `place`. Null if not drawn. */
function sentenceOf(element, index, memory) {
  const { sentence, whole, judged } = element.dataset;
  const found = { element, name: sentence || `s${index + 1}`, judged: judged !== "false" };
  const words = whole === undefined ? wordsOf(element, memory) : [];
  if (words.length) return { ...found, words: placesOfWords(words, memory.hurried) };
  const isBlock = whole !== undefined || element.matches(PICTURES) || element.querySelector(PICTURES);
  return isBlock && isDrawn(element) ? { ...found, place: placeOfElement(element) } : null;
}

/**
 * Gives a place's rectangle on the tracker's screen. What is out of sight keeps its name and number, but goes
 * two screens up or down, where no gaze reaches. It goes up if it is above all that shows, so lines keep their order.
 */
function toScreen(places, { origin, scale, size_px }) {
  const firstTop = places.reduce((top, { seen, box }) => (seen ? Math.min(top, box.top) : top), innerHeight);
  const rounded = (px) => Math.round(px * 100) / 100;
  return ({ seen, box }) => {
    const away = seen ? 0 : 2 * size_px[1] * (box.top < firstTop ? -1 : 1);
    return [
      rounded(origin[0] + box.left * scale),
      rounded(origin[1] + box.top * scale + away),
      Math.max(rounded((box.right - box.left) * scale), 0.01),
      Math.max(rounded((box.bottom - box.top) * scale), 0.01),
    ];
  };
}

/**
 * The layout of what is marked in `root`. `known` saves work from one call to the next. While the page scrolls
 * the call is `hurried`, to fit in a frame; it may then miss a change of style or a cover over a few words.
 */
export function measure(client, root = document.body, known = new WeakMap(), hurried = false) {
  const [screenFrame, memory] = [frame(client), { known, hurried, range: new Range() }];
  const [aois, sentences] = withEverythingFound(documentsOf(root), () => [
    within(root, "[data-aoi]")
      .filter(isDrawn)
      .map((element) => ({ name: element.dataset.aoi, place: placeOfElement(element) })),
    within(root, "[data-sentence]").flatMap((element, index) => sentenceOf(element, index, memory) ?? []),
  ]);
  const rectOf = toScreen(
    [...aois, ...sentences].flatMap(({ words, place }) => words ?? place),
    screenFrame,
  );
  const layout = {
    aois: aois.map(({ name, place }) => ({ name, rect: rectOf(place) })),
    sentences: sentences.map(({ name, words, place, judged }) => ({
      name,
      ...(words
        ? { words: words.map((word) => ({ text: word.text, rect: rectOf(word) })) }
        : { rect: rectOf(place) }),
      ...(judged ? {} : { judged }),
    })),
  };
  const isRightToLeft = ({ element }) => getComputedStyle(element).direction === "rtl";
  if (sentences.length && sentences.every(isRightToLeft)) layout.direction = "rtl";
  return layout;
}
