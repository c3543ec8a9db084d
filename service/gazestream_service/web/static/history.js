// A station's trials as the dashboard knows them, in the form that TrialView shows.

export const TYPES = [
  "trial.start",
  "layout.update",
  "fixation.start",
  "fixation.end",
  "sr",
  "relevance",
  "trial.end",
];
const MAX_TRIALS = 500;
const MAX_CELLS = 10e6; // of all the SR matrices kept, so that many AOIs cannot fill the memory

const keyOf = ({ trial, start_s }) => `${start_s} ${trial}`;
const areasOf = ({ aois, sentences = [] }) => (aois?.length ? aois : sentences);
const cellsOf = ({ result }) =>
  (result.sr?.aois.length ?? 0) ** 2 + (result.participant_sr?.aois.length ?? 0) ** 2;

function ended(result, seen) {
  const { trial: name, participant, scanpath, sr, relevance } = result;
  return { ...seen, key: keyOf(result), name, participant, scanpath, sr, relevance, result };
}

export class History {
  /** The open trial, or null. */
  open = null;
  /** The trials that have ended, newest first. A change makes a new array. */
  past = [];

  /** Take in a pushed message of one of the TYPES. */
  take(message) {
    const { type, trial: name, participant, layout } = message;
    if (type === "trial.start") {
      this.open = { key: keyOf(message), name, participant, layout, fixations: [], scanpath: [] };
    } else if (type === "trial.end") {
      this.#putFirst([ended(message, this.open?.key === keyOf(message) ? this.open : null)]);
      this.open = null;
    } else if (this.open && name === this.open.name) {
      if (type === "layout.update") this.open.layout = layout;
      else if (type === "sr" || type === "relevance") this.open[type] = message;
      else this.#addFixation(message);
    }
  }

  /** The service's results, oldest first. Those whose messages the page never got have no layout. */
  addResults(results) {
    const known = new Map(this.past.map((trial) => [trial.key, trial]));
    this.#putFirst(results.map((result) => known.get(keyOf(result)) ?? ended(result)).reverse());
  }

  /** The participant's mean SR after this trial or, while it is open, after their last on the same areas. */
  meanFor(trial) {
    if (trial.result) return trial.result.participant_sr;
    const areas = new Set(areasOf(trial.layout ?? {}).map(({ name }) => name));
    const means = this.past
      .filter((past) => past.participant === trial.participant)
      .map((past) => past.result.participant_sr);
    return means.find((mean) => mean?.aois.some((name) => areas.has(name)));
  }

  #putFirst(trials) {
    const keys = new Set(trials.map(({ key }) => key));
    const all = [...trials, ...this.past.filter(({ key }) => !keys.has(key))];
    let cells = 0;
    this.past = all.slice(0, MAX_TRIALS).filter((trial) => (cells += cellsOf(trial)) <= MAX_CELLS);
  }

  #addFixation(message) {
    const { fixations, scanpath, layout } = this.open;
    const begun = fixations.at(-1)?.start_s === message.start_s ? fixations.pop() : null;
    fixations.push({ ...message, layout: begun?.layout ?? layout });
    const { type, aoi } = message;
    if (type === "fixation.end" && aoi !== null && aoi !== scanpath.at(-1)) scanpath.push(aoi);
  }
}
