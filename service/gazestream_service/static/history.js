// A station's trials as the dashboard knows them, in the form that TrialView shows.

const MAX_TRIALS = 500;
const MAX_CELLS = 10e6; // of all the SR matrices kept, so that many AOIs cannot fill the memory

const keyOf = ({ trial, start_s }) => `${start_s} ${trial}`;
const cellsOf = ({ result }) => (result.sr?.aois.length ?? 0) ** 2 + (result.participant_sr?.aois.length ?? 0) ** 2;

export class History {
  /** The open trial, or null. */
  open = null;
  /** The trials that have ended, newest first. A change makes a new array. */
  past = [];

  /** What each type of message does. */
  handlers = {
    "trial.start": (message) => {
      if (this.open?.key === keyOf(message)) return;
      const { trial: name, participant, layout } = message;
      this.open = { key: keyOf(message), name, participant, layout, fixations: [], scanpath: [] };
    },
    "layout.update": (message) => this.#set(message, "layout", message.layout),
    sr: (message) => this.#set(message, "sr", message),
    relevance: (message) => this.#set(message, "relevance", message),
    "fixation.start": (message) => this.#addFixation(message),
    "fixation.end": (message) => this.#addFixation(message),
    "trial.end": (result) => this.addResults([result]),
  };

  /** Results that are known already are ignored. Those of trials that the page did not see have no layout. */
  addResults(results) {
    const known = new Set(this.past.map(({ key }) => key));
    const added = results.filter((result) => !known.has(keyOf(result))).map((result) => {
      const { trial: name, participant, scanpath, sr, relevance } = result;
      const seen = this.open?.key === keyOf(result) ? this.open : null;
      if (seen) this.open = null;
      return { ...seen, key: keyOf(result), name, participant, scanpath, sr, relevance, result };
    });
    let cells = 0;
    const newestFirst = [...this.past, ...added].sort((a, b) => b.result.start_s - a.result.start_s);
    this.past = newestFirst.filter((trial, index) => index < MAX_TRIALS && (cells += cellsOf(trial)) <= MAX_CELLS);
  }

  /** The participant's mean SR after this trial or, while it is open, after their last on the same areas. */
  meanFor(trial) {
    if (trial.result) return trial.result.participant_sr;
    const areas = new Set(areasOf(trial.layout ?? {}).map(({ name }) => name));
    const means = this.past.filter((past) => past.participant === trial.participant).map((past) => past.result.participant_sr);
    return means.find((mean) => mean?.aois.some((name) => areas.has(name)));
  }

  #set(message, field, value) {
    if (message.trial === this.open?.name) this.open[field] = value;
  }

  #addFixation(message) {
    if (message.trial !== this.open?.name) return;
    const { fixations, scanpath, layout } = this.open;
    const begun = fixations.at(-1)?.start_s === message.start_s ? fixations.pop() : null;
    fixations.push({ ...message, layout: begun?.layout ?? layout });
    const area = layout.aois?.length ? message.aoi : message.sentence;
    if (message.type === "fixation.end" && area != null && area !== scanpath.at(-1)) scanpath.push(area);
  }
}

const areasOf = ({ aois, sentences = [] }) => (aois?.length ? aois : sentences);
