// The sentences in the layout's order, each with its class and the probability of every class.

import { classColour } from "./canvas.js";
import { amount, el, panel, setText } from "./dom.js";

const tinted = (element, colourName) => {
  element.style.setProperty("--tint", `var(--${colourName})`);
  return element;
};

export class Sentences {
  #rows = new Map();
  #sentences = null;
  #classes = [];
  #current = null;
  #legend = el("div", "legend");
  #list = el("ol", "rows");
  element = panel("sentences", "Relevance", [this.#legend], this.#list);

  /** `current` names the sentence under the eye. Without a layout, the names stand in for the text. */
  show(layout, relevance, current) {
    const estimates = new Map(relevance?.sentences.map((estimate) => [estimate.name, estimate]));
    const sentences = layout?.sentences ?? relevance?.sentences ?? [];
    this.element.hidden = !sentences.length;
    if (sentences !== this.#sentences) this.#showTexts(sentences);
    const probabilities = relevance?.sentences.find(({ p }) => p)?.p;
    if (probabilities) this.#showLegend(Object.keys(probabilities));
    for (const [name, row] of this.#rows) row.show(estimates.get(name));
    this.#mark(this.#rows.get(current)?.element);
  }

  #showTexts(sentences) {
    this.#sentences = sentences;
    const before = this.#rows;
    this.#rows = new Map(sentences.map(({ name }) => [name, before.get(name) ?? new SentenceRow(name)]));
    for (const { name, words = [], judged = true } of sentences) {
      this.#rows.get(name).showText(words.map(({ text }) => text).join(" "), judged);
    }
    const longest = Math.max(...sentences.map(({ name }) => name.length), 0);
    this.#list.style.setProperty("--name-length", Math.min(longest, 14));
    const elements = [...this.#rows.values()].map((row) => row.element);
    const same =
      before.size === elements.length && elements.every((row, at) => row === this.#list.children[at]);
    if (!same) this.#list.replaceChildren(...elements);
  }

  #showLegend(classes) {
    if (String(classes) === String(this.#classes)) return;
    this.#classes = classes;
    this.#legend.replaceChildren(
      ...classes.map((name) => tinted(el("span", "", name), classColour(name, classes))),
    );
  }

  #mark(row) {
    if (row === this.#current) return;
    this.#current?.classList.remove("current");
    this.#current = row;
    row?.classList.add("current");
    if (!row || this.#list.matches(":hover")) return;
    const [top, list] = [row.offsetTop, this.#list];
    if (top < list.scrollTop || top + row.offsetHeight > list.scrollTop + list.clientHeight) {
      list.scrollTop = top - list.clientHeight / 2;
    }
  }
}

class SentenceRow {
  #shown = null;
  #judged = true;
  #text = el("span", "text");
  #label = el("span", "label");
  #bar = el("span", "bar");
  #figures = el("span", "probabilities");

  constructor(name) {
    this.#text.dir = "auto";
    this.element = el("li", "", el("span", "name", name), this.#text, this.#label, this.#bar, this.#figures);
  }

  showText(text, judged) {
    this.#judged = judged;
    setText(this.#text, text);
    this.#text.title = text;
  }

  show(estimate) {
    const probabilities = Object.entries(estimate?.p ?? {});
    const label = estimate?.label ?? (this.#judged ? "unread" : "not judged");
    const shown = String([label, ...probabilities.map(([, p]) => amount(p, 2))]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    const classes = probabilities.map(([name]) => name);
    this.element.classList.toggle("unread", !classes.length);
    tinted(this.element, classes.length ? classColour(estimate.label, classes) : "line");
    setText(this.#label, label);
    this.#bar.replaceChildren();
    this.#figures.replaceChildren();
    for (const [name, p] of probabilities) {
      const part = tinted(el("i"), classColour(name, classes));
      part.style.flexGrow = p;
      this.#bar.append(part);
      const figure = el(name === estimate.label ? "b" : "span", "", amount(p, 2));
      figure.title = `p(${name})`;
      this.#figures.append(figure);
    }
  }
}
