// Looks after the tracker: a warning while there is no gaze, and a check of accuracy that can be repeated.

const SILENT_MS = 2000; // far longer than a blink
const GOOD_DEG = 1.5;
const GOOD_PX = 60; // for a tracker that does not know the screen's size

export function warnOfSilence(client) {
  const warning = Object.assign(document.createElement("p"), {
    className: "warning",
    role: "alert",
    hidden: true,
  });
  document.documentElement.append(warning); // jsPsych replaces what is in the body
  let seenMs = performance.now();
  client.on("gaze", () => client.gaze && (seenMs = performance.now()));
  setInterval(() => {
    const silent = performance.now() - seenMs > SILENT_MS;
    const cause =
      client.status.state === "disconnected" ? "The gaze service does not answer." : "No gaze is seen.";
    if (silent) warning.textContent = `${cause} Please tell the experimenter.`;
    if (warning.hidden === silent) warning.hidden = !silent;
  }, 250);
}

async function measure(client, participant) {
  try {
    const points = await client.validate({ participant });
    const missed = points.filter(({ error_px }) => error_px === null).length;
    if (missed) return { passed: false, verdict: `No gaze was seen at ${missed} of ${points.length} dots.` };
    const { accuracy_px, accuracy_deg } = points.at(-1);
    const passed = accuracy_deg === null ? accuracy_px <= GOOD_PX : accuracy_deg <= GOOD_DEG;
    const advice = passed ? "" : " That is too much: calibrate the tracker again.";
    return { passed, accuracy_px, verdict: `Mean error: ${accuracy_px.toFixed(0)} px.${advice}` };
  } catch (error) {
    return { passed: false, verdict: `The check was cut short: ${error.message}` };
  }
}

/** A jsPsych timeline that shows five dots and the verdict, for as long as the check is repeated. */
export function trackerCheck(jsPsych, client, participant) {
  const last = () => jsPsych.data.getLastTrialData().values()[0];
  const dots = {
    type: jsPsychHtmlKeyboardResponse,
    stimulus: "<p>Look at each dot until it moves.</p>",
    choices: "NO_KEYS",
    data: { task: "check" },
    on_load: () => setTimeout(async () => jsPsych.finishTrial(await measure(client, participant)), 1500),
  };
  const verdict = {
    type: jsPsychHtmlButtonResponse,
    stimulus: () => Object.assign(document.createElement("p"), { textContent: last().verdict }).outerHTML,
    choices: () => ["Repeat the check", last().passed ? "Continue" : "Continue anyway"],
  };
  return { timeline: [dots, verdict], loop_function: () => last().response === 0 };
}
