// The part of the client that knows the DOM: where words lie on the screen, the overlay and the validation's dot.
// gazestream.js loads it, and experiments reach it through the methods of Client.
(() => {
  "use strict";

  const { ClientError } = gazestream;
  const ZOOM_STEPS = [0.25, 1 / 3, 0.5, 2 / 3, 0.75, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5];
  const MAX_BORDER = 8;
  const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;
  const SETTLE_MS = 1300; // the service measures the last half second, by when the eye has settled
  const MEASURING_SHARE = 0.15; // the most of the page's time that following a moving layout may take
  const MIN_INTERVAL_MS = 45;

  // ---- The window on the screen. Lengths are the system's points unless they are named otherwise.

  const windowShape = () => String([outerWidth, outerHeight, innerWidth, innerHeight, devicePixelRatio]);
  let pointer = null;
  for (const type of ["pointermove", "pointerdown"]) {
    const note = (event) => {
      if (!event.isTrusted || document.pointerLockElement) return;
      const inWindow = [event.screenX - screenX, event.screenY - screenY];
      pointer = { shape: windowShape(), inWindow, inViewport: inVisualViewport(event.clientX, event.clientY) };
    };
    addEventListener(type, note, { capture: true, passive: true });
  }

  function inVisualViewport(x, y) {
    const { offsetLeft, offsetTop, scale } = visualViewport;
    return [(x - offsetLeft) * scale, (y - offsetTop) * scale];
  }

  /** Points to a CSS pixel. Chromium does not tell its zoom, but it is a step at which the page fills the window. */
  function zoom() {
    if ("mozInnerScreenX" in window || window !== window.top) return 1; // Firefox zooms its points as well
    const fills = (step) => {
      const spare = outerWidth - innerWidth * step;
      return spare >= -step && spare <= 2 * MAX_BORDER + step && innerHeight * step <= outerHeight + step;
    };
    return ZOOM_STEPS.findLast(fills) ?? 1;
  }

  /** The viewport's corner on the desktop. A pointer event gives it exactly; until then, toolbars are on top. */
  function viewportCorner(scale) {
    if ("mozInnerScreenX" in window) return [window.mozInnerScreenX, window.mozInnerScreenY];
    if (pointer?.shape === windowShape()) {
      const inset = (axis) => Math.round(pointer.inWindow[axis] - pointer.inViewport[axis] * scale);
      return [screenX + inset(0), screenY + inset(1)];
    }
    if (window !== window.top) {
      throw new ClientError("a frame cannot tell where it is until the mouse has moved over it; add a start button");
    }
    const border = Math.min(Math.max(outerWidth - innerWidth * scale, 0) / 2, MAX_BORDER);
    return [screenX + border, screenY + Math.max(outerHeight - innerHeight * scale - border, 0)];
  }

  /** This monitor's corner on the desktop. An offset that a task bar explains means the primary monitor. */
  function monitorCorner() {
    const start = (available = 0, taken) => (available >= 0 && available <= taken ? 0 : available);
    return [
      screen.left ?? start(screen.availLeft, screen.width - screen.availWidth),
      screen.top ?? start(screen.availTop, screen.height - screen.availHeight),
    ];
  }

  /** The tracker's pixel at client position (0, 0), its pixels to a CSS pixel, and the screen's size in them. */
  function frame(client) {
    const scale = zoom();
    const tracked = client.status.screen.size_px;
    const sizeAt = (ratio) => [screen.width * ratio, screen.height * ratio].map(Math.round);
    const agrees = (ratio) => !tracked || sizeAt(ratio).every((px, axis) => Math.abs(px - tracked[axis]) <= ratio + 1);
    // On a scaled display, trackers count either its pixels or the system's points.
    const ratio = [devicePixelRatio / scale, 1].find(agrees);
    if (!ratio) {
      const sizes = `this screen is ${sizeAt(devicePixelRatio / scale).join("x")} but the tracker's is ${tracked.join("x")}`;
      const remedy = "use one resolution on both, and close the browser's side panels";
      throw new ClientError(`${sizes}; ${remedy}`, "screen_mismatch");
    }
    const [corner, monitor, shift] = [viewportCorner(scale), monitorCorner(), inVisualViewport(0, 0)];
    const origin = [0, 1].map((axis) => (corner[axis] - monitor[axis] + shift[axis] * scale) * ratio);
    return { origin, scale: scale * visualViewport.scale * ratio, size_px: tracked ?? sizeAt(ratio) };
  }

  function toClient(client, point) {
    const { origin, scale } = frame(client);
    return point.map((px, axis) => (px - origin[axis]) / scale);
  }

  // ---- Words and AOIs

  const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

  /** The text as it is rendered, with a space wherever a break or a block parts words, and where each node starts. */
  function flatten(element, flat = { text: "", nodes: [] }) {
    const style = getComputedStyle(element);
    if (style.display === "none" || element.localName === "rt") return flat;
    const parts = !["inline", "contents", "ruby"].includes(style.display) || ["br", "img"].includes(element.localName);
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
      const segments = UNSPACED.test(run) ? [...new Intl.Segmenter([], { granularity: "word" }).segment(run)] : [];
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
    if (!element || element === document.body) return { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
    if (!known.has(element)) {
      const { overflow, position } = getComputedStyle(element);
      const outer = windowOnto(position === "fixed" ? null : element.parentElement, known);
      const own = overflow === "visible" ? outer : element.getBoundingClientRect();
      const [left, top] = [Math.max(outer.left, own.left), Math.max(outer.top, own.top)];
      known.set(element, { left, top, right: Math.min(outer.right, own.right), bottom: Math.min(outer.bottom, own.bottom) });
    }
    return known.get(element);
  }

  /** What is scrolled out of sight is moved off the screen, lest gaze on whatever covers it count as reading. */
  function onScreen(box, visible, { origin, scale, size_px }) {
    const [across, down] = [["left", "right"], ["top", "bottom"]].map(([low, high], axis) => {
      let start = origin[axis] + box[low] * scale;
      if (box[high] <= visible[low]) start -= Math.max(origin[axis] + visible[low] * scale, 0);
      else if (box[low] >= visible[high]) start += Math.max(size_px[axis] - origin[axis] - visible[high] * scale, 0);
      return [start, Math.max((box[high] - box[low]) * scale, 0.01)];
    });
    return [across[0], down[0], across[1], down[1]].map((px) => Math.round(px * 100) / 100);
  }

  function measure(client, root = document.body) {
    const [place, windows, range] = [frame(client), new Map(), new Range()];
    const marked = (selector) => [...(root.matches(selector) ? [root] : []), ...root.querySelectorAll(selector)];
    const aois = [];
    for (const element of marked("[data-aoi]").filter(isShown)) {
      const visible = windowOnto(element.parentElement, windows);
      aois.push({ name: element.dataset.aoi, rect: onScreen(element.getBoundingClientRect(), visible, place) });
    }
    const sentences = [];
    marked("[data-sentence]").forEach((element, index) => {
      const visible = windowOnto(element, windows);
      const found = [...words(element, range)].map(({ text, box }) => ({ text, rect: onScreen(box, visible, place) }));
      const direction = getComputedStyle(element).direction;
      if (found.length) sentences.push({ name: element.dataset.sentence || `s${index + 1}`, words: found, direction });
    });
    const layout = { aois, sentences: sentences.map(({ name, words }) => ({ name, words })) };
    if (sentences.length && sentences.every(({ direction }) => direction === "rtl")) layout.direction = "rtl";
    return layout;
  }

  // ---- Following a layout as it moves

  /** Call `onChange(layout, momentMs)` when the measured layout changes, until the returned function is called. */
  function watch(client, root, layout, onChange) {
    const listeners = new AbortController();
    const placement = () => JSON.stringify([windowShape(), screenX, screenY, insets(), root.getBoundingClientRect()]);
    let [known, placed, movedMs, dueMs] = [JSON.stringify(layout), placement(), null, 0];
    const moved = () => (movedMs = performance.now());
    const options = { capture: true, passive: true, signal: listeners.signal };
    for (const type of ["scroll", "load", "transitionend", "animationend"]) document.addEventListener(type, moved, options);
    for (const type of ["scroll", "resize"]) visualViewport.addEventListener(type, moved, options);
    document.fonts.addEventListener("loadingdone", moved, options);
    const mutations = new MutationObserver(moved);
    mutations.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });

    // No event tells that the window was moved, or that something else on the page pushed the text aside.
    function eachFrame() {
      if (listeners.signal.aborted || !root.isConnected) return;
      requestAnimationFrame(eachFrame);
      if (placed !== (placed = placement())) moved();
      const beganMs = performance.now();
      if (movedMs === null || beganMs < dueMs) return;
      const momentMs = movedMs;
      movedMs = null;
      try {
        const now = measure(client, root);
        if (known !== (known = JSON.stringify(now))) onChange(now, momentMs);
      } catch (error) {
        onChange(error, momentMs);
      }
      dueMs = beganMs + Math.max(MIN_INTERVAL_MS, (performance.now() - beganMs) / MEASURING_SHARE);
    }
    requestAnimationFrame(eachFrame);
    return () => {
      listeners.abort();
      mutations.disconnect();
    };
  }

  const insets = () => pointer?.shape === windowShape() && viewportCorner(zoom());

  /** A trial's first layout, and its later ones or why they could not be measured. `onLeave`: the page closes. */
  function follow(client, root, onChange, onLeave) {
    const layout = measure(client, root);
    const unwatch = watch(client, root, layout, onChange);
    addEventListener("pagehide", onLeave);
    const stop = () => {
      unwatch();
      removeEventListener("pagehide", onLeave);
    };
    return { layout, screen: { size_px: frame(client).size_px }, stop };
  }

  // ---- What the client draws

  /** An element over the whole page, also over one that is shown full screen. */
  function cover(tag, style) {
    const element = document.createElement(tag);
    element.popover = "manual";
    element.style.cssText = `position:fixed;inset:0;width:100vw;height:100vh;margin:0;padding:0;border:0;${style}`;
    document.documentElement.append(element);
    element.showPopover();
    return element;
  }

  function overlay(client, root = document.body) {
    let layout = measure(client, root);
    const unwatch = watch(client, root, layout, (changed) => (layout = changed));
    const canvas = cover("canvas", "background:none;pointer-events:none");
    const context = canvas.getContext("2d");
    function draw() {
      if (!canvas.isConnected) return;
      requestAnimationFrame(draw);
      const { origin, scale } = frame(client);
      const ratio = devicePixelRatio / scale;
      [canvas.width, canvas.height] = [innerWidth * devicePixelRatio, innerHeight * devicePixelRatio];
      context.setTransform(ratio, 0, 0, ratio, -origin[0] * ratio, -origin[1] * ratio);
      [context.lineWidth, context.strokeStyle, context.fillStyle] = [scale, "#1a86c8", "#e69f0066"];
      for (const { rect } of layout.aois ?? []) context.strokeRect(...rect);
      const { fixation, gaze } = client;
      for (const { name, words } of layout.sentences ?? []) {
        for (const { rect } of words) context.strokeRect(...rect);
        if (name === fixation?.sentence && words[fixation.word]) context.fillRect(...words[fixation.word].rect);
      }
      if (!gaze) return;
      [context.lineWidth, context.strokeStyle] = [3 * scale, "#d55e00"];
      context.arc(...gaze, 10 * scale, 0, 2 * Math.PI);
      context.stroke();
    }
    draw();
    return () => {
      unwatch();
      canvas.remove();
    };
  }

  /** Yield each point once it has been shown for long enough. */
  async function* targets(client, points, show) {
    const { origin, scale } = frame(client);
    const shares = [[0.5, 0.5], [0.2, 0.2], [0.8, 0.2], [0.8, 0.8], [0.2, 0.8]];
    points ??= shares.map(([x, y]) => [origin[0] + x * innerWidth * scale, origin[1] + y * innerHeight * scale]);
    // The page's own background keeps the pupil, and so the tracker's error, as it will be in the trials.
    const { backgroundColor, color } = getComputedStyle(document.body);
    const sheet = show ? null : cover("div", `color:${color};cursor:none;background:Canvas`);
    show ??= (...point) => {
      const [x, y] = toClient(client, point);
      const dot = `currentColor 2px, transparent 3px 5px, currentColor 6px 11px, transparent 12px`;
      const fill = `linear-gradient(${backgroundColor}, ${backgroundColor})`;
      sheet.style.backgroundImage = `radial-gradient(circle at ${x}px ${y}px, ${dot}), ${fill}`;
    };
    try {
      for (const point of points) {
        await show(...point);
        await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
        yield point;
      }
    } finally {
      sheet?.remove();
    }
  }

  gazestream.page = { measure, toClient, follow, overlay, targets };
})();
