// Follows a layout as the page scrolls, resizes, moves and changes.

import { documentsOf, measure } from "./measure.js";
import { placement } from "./screen.js";

const MEASURING_SHARE = 0.15; // the most of the page's time that following a moving layout may take
const MIN_INTERVAL_MS = 45;
const UNPROMPTED_MS = 250; // no event tells of an edited style sheet, a :hover rule or an animation under way
const PROMPTS = ["scroll", "load", "toggle", "transitionend", "animationend"];

/**
 * Measure a layout, and call `onChange(layout, momentMs)` whenever it has changed.
 * Returns the first layout, and a function that stops following it.
 */
export function follow(client, root, onChange, onError) {
  const knownWords = new WeakMap();
  const layout = measure(client, root, knownWords);
  const place = () => JSON.stringify([placement(), root.getBoundingClientRect()]);
  let [reported, placed] = [JSON.stringify(layout), place()];
  let [movedMs, measuredMs, restMs] = [null, performance.now(), 0];
  let scrolled = false;
  const moved = (event) => {
    movedMs = performance.now();
    scrolled ||= event?.type === "scroll";
  };

  const listeners = new AbortController();
  const mutations = new MutationObserver(moved);
  const listen = (target, types) => {
    const options = { capture: true, passive: true, signal: listeners.signal };
    for (const type of types) target.addEventListener(type, moved, options);
  };
  /** Frames come and go. Listening to a page a second time changes nothing. */
  function listenToPages() {
    for (const page of documentsOf(root)) {
      listen(page, PROMPTS);
      listen(page.fonts, ["loadingdone"]);
      mutations.observe(page, { subtree: true, childList: true, attributes: true, characterData: true });
    }
  }
  listen(visualViewport, ["scroll", "resize"]);
  listenToPages();

  function report(momentMs) {
    const measured = measure(client, root, knownWords, scrolled);
    const text = JSON.stringify(measured);
    if (text !== reported) onChange(measured, momentMs);
    reported = text;
  }

  // No event tells that the window was moved.
  function eachFrame() {
    if (listeners.signal.aborted || !root.isConnected) return;
    requestAnimationFrame(eachFrame);
    const [before, nowMs] = [placed, performance.now()];
    placed = place();
    if (placed !== before) moved();
    if (nowMs < measuredMs + Math.max(restMs, movedMs === null ? UNPROMPTED_MS : 0)) return;
    try {
      report(movedMs ?? nowMs);
    } catch (error) {
      onError(error);
    }
    listenToPages();
    [movedMs, measuredMs, scrolled] = [null, nowMs, false];
    restMs = Math.max(MIN_INTERVAL_MS, (performance.now() - nowMs) / MEASURING_SHARE);
  }
  requestAnimationFrame(eachFrame);

  const stop = () => {
    listeners.abort();
    mutations.disconnect();
  };
  return [layout, stop];
}
