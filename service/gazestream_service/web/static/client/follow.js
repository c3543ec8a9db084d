// Follows a layout as the page scrolls, resizes, moves and changes.

import { measure } from "./measure.js";
import { frame, placement } from "./screen.js";

const MEASURING_SHARE = 0.15; // the most of the page's time that following a moving layout may take
const MIN_INTERVAL_MS = 45;

/**
 * Measure a layout, and call `onChange(layout, momentMs)` whenever it has changed.
 * Returns the first layout, and a function that stops the watch.
 */
export function watch(client, root, onChange, onError) {
  const knownWords = new Map();
  const layout = measure(client, root, knownWords);
  const place = () => JSON.stringify([placement(), root.getBoundingClientRect()]);
  let [reported, placed, movedMs, dueMs] = [JSON.stringify(layout), place(), null, 0];
  const moved = () => (movedMs = performance.now());
  const changed = () => {
    knownWords.clear();
    moved();
  };
  const scrolled = ({ target }) => (target.closest?.("[data-sentence]") ? changed() : moved());

  const listeners = new AbortController();
  const listen = (target, types, handler) => {
    const options = { capture: true, passive: true, signal: listeners.signal };
    for (const type of types) target.addEventListener(type, handler, options);
  };
  listen(document, ["scroll"], scrolled);
  listen(document, ["load", "transitionend", "animationend"], changed);
  listen(document.fonts, ["loadingdone"], changed);
  listen(visualViewport, ["scroll"], moved);
  listen(visualViewport, ["resize"], changed);
  const mutations = new MutationObserver(changed);
  mutations.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });

  function report() {
    const measured = measure(client, root, knownWords);
    const text = JSON.stringify(measured);
    if (text !== reported) onChange(measured, movedMs);
    reported = text;
  }

  // No event tells that the window was moved, or that something else on the page pushed the text aside.
  function eachFrame() {
    if (listeners.signal.aborted || !root.isConnected) return;
    requestAnimationFrame(eachFrame);
    const [before, beganMs] = [placed, performance.now()];
    placed = place();
    if (placed !== before) moved();
    if (movedMs === null || beganMs < dueMs) return;
    try {
      report();
    } catch (error) {
      onError(error);
    }
    movedMs = null;
    dueMs = beganMs + Math.max(MIN_INTERVAL_MS, (performance.now() - beganMs) / MEASURING_SHARE);
  }
  requestAnimationFrame(eachFrame);

  const stop = () => {
    listeners.abort();
    mutations.disconnect();
  };
  return [layout, stop];
}

/** Watch a trial's layout until `stop()`. `onLeave` is called if the page closes first. */
export function follow(client, root, { onChange, onError, onLeave }) {
  const [layout, unwatch] = watch(client, root, onChange, onError);
  addEventListener("pagehide", onLeave);
  const stop = () => {
    unwatch();
    removeEventListener("pagehide", onLeave);
  };
  return { layout, screen: { size_px: frame(client).size_px }, stop };
}
