// Every view of one trial, for the dashboard and the report alike.

import { amount, angle, counted, el, panel, percent, setText, showFigures } from "./dom.js";
import { Heatmap } from "./heatmap.js";
import { Scene } from "./scene.js";
import { Sentences } from "./sentences.js";

const SCANPATH_SHOWN = 60;

export class TrialView {
  #title = el("span", "trial-title");
  #scanpath = el("span");
  #quality = el("dl", "figures");
  #sentences = new Sentences();
  #trialSr = new Heatmap("trial-sr", "Trial SR");
  #participantSr = new Heatmap("participant-sr", "Participant SR");
  #predicted = el("strong");
  #scoreNote = el("span");

  /** `tools` are the page's own controls, shown above the scene. */
  constructor(tools) {
    const scanpath = el("p", "scanpath", el("b", "", "Scanpath"), el("span", "latest", this.#scanpath));
    this.scene = new Scene([this.#title, ...tools], el("footer", "", scanpath, this.#quality));
    const score = panel("score", "Predicted score", [], el("p", "", this.#predicted, this.#scoreNote));
    this.elements = [
      el("div", "column wide", this.scene.element, this.#sentences.element),
      el("div", "column", this.#trialSr.element, this.#participantSr.element, score),
    ];
  }

  /**
   * `trial` has `name`, `participant`, `layout`, `fixations`, `scanpath`, `sr`, `relevance` and, once ended,
   * `result`. Any may be missing. `mean` is the participant's SR.
   */
  show(trial, mean, screen, note) {
    const { name, participant, layout, fixations = [], scanpath = [], sr, relevance, result } = trial;
    const excluded = result?.excluded && `left out: ${result.excluded}`;
    setText(this.#title, [name, participant, excluded].filter(Boolean).join(" · "));
    this.scene.show({ layout, screen, fixations, relevance, live: !result, note });
    this.#sentences.show(layout, relevance, result ? null : fixations.at(-1)?.sentence);
    const earlier = scanpath.length > SCANPATH_SHOWN ? ["…"] : [];
    setText(this.#scanpath, [...earlier, ...scanpath.slice(-SCANPATH_SHOWN)].join(" › ") || "–");
    showFigures(this.#quality, qualityFigures(result, fixations));
    this.#trialSr.show(sr, sr ? `α ${sr.alpha} · γ ${sr.gamma}` : "", "No transitions between areas");
    this.#showMean(mean, name, participant);
  }

  #showMean(mean, name, participant) {
    const leftOut = mean?.left_out.length ? `, ${mean.left_out.length} left out` : "";
    const caption = mean ? `${counted(mean.trials, "trial")}${leftOut}` : "";
    const why =
      name && !participant ? "Trials without a participant are not pooled" : "No finished trial to average";
    this.#participantSr.show(mean?.trials ? mean : null, caption, why);
    const score = mean?.score;
    const error = score?.cv_rmse == null ? "" : `± ${amount(score.cv_rmse, 1)} cross-validated RMSE, `;
    setText(this.#predicted, amount(score?.predicted, 1));
    this.#predicted.hidden = !score;
    const needs = "None yet. It needs --sr-model, and a finished trial on the model's areas.";
    setText(this.#scoreNote, score ? `${error}from ${counted(mean.trials, "trial")}` : needs);
  }
}

function qualityFigures(result, fixations) {
  if (!result) return [["Fixations", String(fixations.length)]];
  const { quality } = result;
  const figures = [
    ["Fixations", String(quality.fixations)],
    ["Off layout", percent(quality.off_layout)],
    ["Loss", percent(quality.loss, 1)],
    ["Precision", angle(quality.precision_deg, quality.precision_px)],
    ["Accuracy", angle(quality.accuracy_deg, quality.accuracy_px)],
  ];
  return figures.filter(([, value]) => value !== "–");
}
