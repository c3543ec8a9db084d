// A trial's variables, its markers and triggers in order of time, and the operator's note.

import { amount, el, panel, setText, showFigures } from "./dom.js";

const MAX_MOMENTS = 1000;

const markerText = ({ name, value }) => (value == null ? name : `${name} = ${value}`);

export class TrialDetails {
  #drawn = [];
  #note = el("p", "note");
  #variables = el("dl", "figures");
  #moments = el("ol");
  #count = el("span", "readout");
  #rows = el("div", "rows", this.#note, this.#variables, this.#moments);
  element = panel("details", "Variables and markers", [this.#count], this.#rows);

  show({ study, variables, markers: all = [], triggers = [], note, start_s, result }) {
    const markers = all.filter(({ name }) => !name.startsWith("!V ")); // Data Viewer's areas and variables
    const figures = Object.entries({ ...(study && { study }), ...variables });
    const count = markers.length + triggers.length;
    this.element.hidden = !note && !figures.length && !count;
    setText(this.#note, note ? `Note: ${note}` : "");
    showFigures(
      this.#variables,
      figures.map(([name, value]) => [name, String(value)]),
    );
    const wanted = [start_s, count, markers.at(-1), triggers.at(-1)];
    if (wanted.every((value, n) => value === this.#drawn[n])) return;
    this.#drawn = wanted;
    const moments = [
      ...markers.map((marker) => [marker.t_s, markerText(marker)]),
      ...triggers.map(({ t_s, name, on }) => [t_s, `◆ ${name} (${on})`]),
    ].sort(([a], [b]) => a - b);
    const row = ([t_s, text]) => el("li", "", el("time", "", amount(t_s - start_s, 3, " s")), text);
    this.#moments.replaceChildren(...moments.slice(-MAX_MOMENTS).map(row));
    setText(this.#count, count > MAX_MOMENTS ? `last ${MAX_MOMENTS} of ${count}` : "");
    if (!result && !this.#rows.matches(":hover")) this.#rows.scrollTop = this.#rows.scrollHeight;
  }
}
