// A jsPsych extension: each trial that names it is a gazestream trial, and the result joins the trial's data.
// Load it after jsPsych and gazestream.js.

class jsPsychExtensionGazestream {
  static info = {
    name: "gazestream",
    version: "1.0.0",
    data: {
      /** The trial result, or null. */
      gazestream: { type: jsPsychModule.ParameterType.OBJECT },
      /** What went wrong, or null. The experiment goes on either way. */
      gazestream_error: { type: jsPsychModule.ParameterType.STRING },
    },
  };

  #jsPsych;
  #client;
  #participant;
  #started = null;

  constructor(jsPsych) {
    this.#jsPsych = jsPsych;
  }

  /** jsPsych does not wait for this, so it takes a client that is ready. */
  initialize({ client, participant }) {
    if (!client)
      throw new Error(
        "give the gazestream extension params: {client: await new gazestream.Client().ready()}",
      );
    [this.#client, this.#participant] = [client, participant];
    return Promise.resolve();
  }

  on_start() {
    this.#started = null;
  }

  /** The onset is now, the moment from which jsPsych counts the response time. */
  on_load({ end, ...params } = {}) {
    const named = {
      trial: this.#jsPsych.getProgress().current_trial_global,
      participant: this.#participant,
      ...params,
    };
    const { trial, ...fields } = Object.fromEntries(
      Object.entries(named).map(([key, value]) => [key, this.#value(value)]),
    );
    this.#started = this.#start(trial, { tS: this.#client.clock(), ...fields });
    this.#started.catch((error) => console.error(`gazestream: ${error.message}`));
  }

  /** `end(data)` gives the fields of `endTrial` from the trial's data. */
  async on_finish({ end } = {}) {
    const tS = this.#client.clock();
    let trial = null;
    try {
      if (!this.#started) throw new Error("the plugin never called on_load, so no trial was started");
      trial = await this.#started;
      await this.#client.endTrial({ tS, ...end?.(this.#jsPsych.data.getLastTrialData().values()[0]) });
      return { gazestream: trial.result, gazestream_error: null };
    } catch (error) {
      console.error(`gazestream: ${error.message}`);
      // A refused field, such as an unknown label, leaves the trial open. Its gaze is still worth having.
      const gone = ["timeout", "restarted", "no_trial", "closed"].includes(error.code);
      if (trial && !trial.result && !gone) await this.#client.endTrial({ tS }).catch(() => {});
      return { gazestream: trial?.result ?? null, gazestream_error: error.message };
    }
  }

  /** A trial that a crashed page left open would block every trial of this session, so it is discarded. */
  async #start(name, fields) {
    const start = () => this.#client.startTrial(name, this.#jsPsych.getDisplayElement(), fields);
    try {
      return await start();
    } catch (error) {
      if (error.code !== "trial_open") throw error;
      await this.#client.endTrial({ tS: fields.tS, discard: true });
      return start();
    }
  }

  /** jsPsych leaves functions and timeline variables in an extension's parameters as they are. */
  #value(parameter) {
    if (typeof parameter === "function") return parameter();
    return parameter?.name === undefined ? parameter : this.#jsPsych.evaluateTimelineVariable(parameter.name);
  }
}
