// The participant's screen: the layout, the scanpath over it, and live gaze.

import { Surface, circle, classColour, colour, font, shortened } from "./canvas.js";
import { button, clamp, el, oncePerFrame, panel, setText } from "./dom.js";
import { aoiRect, fit, layoutRect, lineRects, overlap, positionOn } from "./geometry.js";

const NO_LAYOUT = {};
const RECENT_FIXATIONS = 20;
const MAX_FIXATIONS = 2000;
const MIN_TEXT_PX = 5;

export class Scene {
  #layout = NO_LAYOUT;
  #layoutRect = null;
  #screenRect = null;
  #fixations = [];
  #estimates = [];
  #live = false;
  #gaze = null;
  #wholeScreen = false;
  #view = null;
  #size = [0, 0];
  #layoutLayer = new Surface((...args) => this.#paintLayout(...args));
  #pathLayer = new Surface((...args) => this.#paintPath(...args));
  // An element, not a third canvas: moving it repaints nothing.
  #cursor = el("div", "cursor");
  #moveCursor = oncePerFrame(() => this.#placeCursor());
  #note = el("p", "empty");
  #toggle = button("Whole screen", () => {
    this.#wholeScreen = !this.#wholeScreen;
    this.#toggle.ariaPressed = String(this.#wholeScreen);
    this.#repaint();
  });

  /** `tools` go in the heading and `footer` under the picture. */
  constructor(tools, footer) {
    this.#cursor.hidden = true;
    this.#pathLayer.canvas.role = "img";
    this.#pathLayer.canvas.ariaLabel = "The layout with the scanpath";
    const stage = el(
      "div",
      "stage",
      this.#layoutLayer.canvas,
      this.#pathLayer.canvas,
      this.#cursor,
      this.#note,
    );
    this.element = panel("scene", "Screen", [...tools, this.#toggle], stage, footer);
  }

  /** While `live`, the latest fixations stand out. */
  show({ layout, screen, fixations, relevance, live, note = "" }) {
    layout ??= NO_LAYOUT;
    const screenRect = screen?.size_px ? [0, 0, ...screen.size_px] : null;
    const estimates = relevance?.sentences ?? [];
    const moved = layout !== this.#layout || String(screenRect) !== String(this.#screenRect);
    const labels = (sentences) => JSON.stringify(sentences.map(({ name, label }) => [name, label]));
    if (moved || labels(estimates) !== labels(this.#estimates)) this.#layoutLayer.repaint();
    if (moved) this.#layoutRect = layoutRect(layout);
    [this.#layout, this.#screenRect, this.#estimates] = [layout, screenRect, estimates];
    [this.#fixations, this.#live] = [fixations.slice(-MAX_FIXATIONS), live];
    this.#pathLayer.repaint();
    setText(this.#note, note);
  }

  /** `gaze` is [x_px, y_px], or null while there is none. */
  showGaze(gaze) {
    this.#gaze = gaze;
    this.#moveCursor();
  }

  #repaint() {
    this.#layoutLayer.repaint();
    this.#pathLayer.repaint();
  }

  #fit(width, height) {
    const screen = this.#screenRect;
    const content = screen && this.#layoutRect ? overlap(screen, this.#layoutRect) : this.#layoutRect;
    const whole = this.#wholeScreen || !content;
    const shown = (whole && screen) || content || [0, 0, 1920, 1080];
    this.#size = [width, height];
    this.#view = { ...fit(shown, width, height, whole ? 8 : 20), isScreen: shown === screen };
    this.#moveCursor();
    return this.#view;
  }

  #placeCursor() {
    this.#cursor.hidden = !this.#gaze || !this.#view;
    if (this.#cursor.hidden) return;
    const point = this.#view.point(...this.#gaze);
    const [x, y] = point.map((value, axis) => clamp(value, 0, this.#size[axis]));
    this.#cursor.classList.toggle("outside", x !== point[0] || y !== point[1]);
    this.#cursor.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px)`;
  }

  #paintLayout(context, width, height) {
    const view = this.#fit(width, height);
    const canvasRect = [0, 0, width, height];
    context.fillStyle = colour("screen");
    context.fillRect(...(view.isScreen ? view.rect(this.#screenRect) : canvasRect));
    for (const aoi of this.#layout.aois ?? []) paintAoi(context, view, aoi);
    const estimates = new Map(this.#estimates.map((estimate) => [estimate.name, estimate]));
    for (const sentence of this.#layout.sentences ?? []) {
      const lines = lineRects(sentence).map(view.rect);
      if (!lines.some((line) => overlap(line, canvasRect))) continue;
      const estimate = estimates.get(sentence.name);
      if (estimate?.label)
        paintHighlight(context, lines, classColour(estimate.label, Object.keys(estimate.p)));
      paintWords(context, view, sentence.words);
    }
  }

  #paintPath(context, width, height) {
    const view = this.#fit(width, height);
    context.strokeStyle = context.fillStyle = colour("path");
    const baseRadius = clamp(28 * view.scale, 7, 28);
    context.lineWidth = 1.3;
    let previous = null;
    this.#fixations.forEach((fixation, index) => {
      const position = positionOn(this.#layout, fixation);
      if (!position) return;
      const point = view.point(...position);
      const age = this.#fixations.length - 1 - index;
      const strength = this.#live ? Math.max(0.5, 1 - age / RECENT_FIXATIONS) : 0.75;
      if (previous) {
        context.globalAlpha = 0.7 * strength;
        context.beginPath();
        context.moveTo(...previous);
        context.lineTo(...point);
        context.stroke();
      }
      // The area of the circle shows the duration.
      const durationS = (fixation.end_s ?? fixation.detected_s) - fixation.start_s;
      circle(context, ...point, clamp(baseRadius * Math.sqrt(durationS), 2.5, 30));
      context.globalAlpha = 0.3 * strength;
      context.fill();
      context.globalAlpha = strength;
      context.stroke();
      previous = point;
    });
  }
}

function paintAoi(context, view, aoi) {
  const [x, y, width, height] = view.rect(aoiRect(aoi));
  context.beginPath();
  if (aoi.rect)
    context.roundRect(x + 0.5, y + 0.5, width - 1, height - 1, Math.min(5, width / 4, height / 4));
  else if (aoi.ellipse)
    context.ellipse(x + width / 2, y + height / 2, width / 2, height / 2, 0, 0, 2 * Math.PI);
  else for (const vertex of aoi.polygon) context.lineTo(...view.point(...vertex));
  context.closePath();
  context.fillStyle = colour("area");
  context.strokeStyle = colour("area-edge");
  context.fill();
  context.stroke();
  context.font = font(clamp(height / 5, 9, 13), 600);
  context.fillStyle = colour("muted");
  const name = shortened(context, aoi.name, width - 6);
  if (height < 12 || (name !== aoi.name && width < 48)) return;
  [context.textAlign, context.textBaseline] = aoi.rect ? ["left", "top"] : ["center", "middle"];
  const inset = Math.min(7, width / 10);
  context.fillText(name, ...(aoi.rect ? [x + inset, y + inset] : [x + width / 2, y + height / 2]));
}

function paintHighlight(context, lines, colourName) {
  context.fillStyle = colour(colourName);
  context.globalAlpha = colourName === "neutral" ? 0.16 : 0.3;
  context.beginPath();
  for (const [x, y, width, height] of lines)
    context.roundRect(x - 3, y, width + 6, height, Math.min(4, height / 3));
  context.fill();
  context.globalAlpha = 1;
}

/** The experiment's font is unknown, so one size is chosen at which the sentence fills its boxes. */
function paintWords(context, view, words) {
  const rects = words.map(({ rect }) => view.rect(rect));
  context.font = font(100);
  // Boxes that touch, as a tracker's interest areas do, include the space between words.
  const touching = rects.length > 1 && overlap(rects[1], [rects[0][0] - 1, rects[0][1], rects[0][2] + 2, 1]);
  const natural = context.measureText(words.map(({ text }) => text).join(touching ? " " : "")).width;
  const boxed = rects.reduce((sum, rect) => sum + rect[2], 0);
  const sizePx = Math.min(0.8 * rects[0][3], (95 * boxed) / natural);
  context.font = font(sizePx.toFixed(1));
  const leftwards =
    rects.length > 1 && rects[1][0] < rects[0][0] && rects[1][1] < rects[0][1] + rects[0][3] / 2;
  [context.direction, context.textBaseline] = [leftwards ? "rtl" : "ltr", "middle"];
  context.textAlign = "start";
  words.forEach(({ text }, index) => {
    const [x, y, width, height] = rects[index];
    const room = touching ? Math.max(width - 0.3 * sizePx, 1) : width;
    const legible = text && sizePx >= MIN_TEXT_PX;
    context.fillStyle = colour(legible ? "text" : "area-edge");
    if (legible) context.fillText(text, leftwards ? x + width : x, y + height / 2 + 0.5, room);
    else context.fillRect(x, y + height / 3, Math.max(width - 1, 1), height / 3);
  });
}
