// A list of trials to choose from, by mouse or with the arrow keys.

import { amount, button, el, panel, setText } from "./dom.js";

export class TrialList {
  #buttons = new Map();
  #chosen = null;
  #onChoose;
  #count = el("span", "readout");
  #filter = el("input");
  #list = el("div", "rows");
  element = panel("trials", "Trials", [this.#count], this.#filter, this.#list);

  constructor(onChoose) {
    this.#onChoose = onChoose;
    Object.assign(this.#filter, { type: "search", placeholder: "Filter", ariaLabel: "Filter the trials" });
    this.#filter.addEventListener("input", () => this.#applyFilter());
    this.#list.addEventListener("keydown", (event) => this.#step(event));
  }

  /** Each trial has a `result`, of which only the names, times, `correct` and `excluded` are read. */
  show(trials) {
    const focused = document.activeElement;
    this.#buttons = new Map(trials.map((trial) => [trial, this.#buttons.get(trial) ?? this.#button(trial)]));
    this.#list.replaceChildren();
    for (const row of this.#buttons.values()) this.#list.append(row);
    if (this.#list.contains(focused)) focused.focus({ preventScroll: true });
    this.#applyFilter();
  }

  mark(trial) {
    this.#chosen?.removeAttribute("aria-current");
    this.#chosen = this.#buttons.get(trial);
    this.#chosen?.setAttribute("aria-current", "true");
  }

  #button(trial) {
    const { trial: name, participant, start_s, end_s, correct, excluded } = trial.result;
    const outcome = excluded ?? (correct == null ? null : correct ? "✓ correct" : "✗ wrong");
    const row = button(el("b", "", name), () => this.#onChoose(trial));
    row.append(el("span", "length", amount(end_s - start_s, 1, " s")), el("span", "who", participant));
    row.append(el("span", excluded ? "outcome excluded" : "outcome", outcome));
    row.title = [name, participant, outcome].filter(Boolean).join(" · ");
    return row;
  }

  #applyFilter() {
    const wanted = this.#filter.value.toLowerCase();
    const rows = [...this.#buttons.values()];
    for (const row of rows) row.hidden = !row.title.toLowerCase().includes(wanted);
    const shown = rows.filter((row) => !row.hidden).length;
    setText(this.#count, shown === rows.length ? String(shown) : `${shown} of ${rows.length}`);
  }

  #step(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const rows = [...this.#buttons.values()].filter((row) => !row.hidden);
    const next = rows[rows.indexOf(event.target) + step];
    next?.focus();
    next?.click();
  }
}
