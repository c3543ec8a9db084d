// The dashboard's banners: alarms, which last as long as their cause, and notices, which the operator dismisses.

import { button, el } from "/views/dom.js";

const HEADLINES = {
  no_gaze: "No gaze",
  recording: "Not recording",
  fault: "Fault",
  disconnected: "No service",
  bad_token: "No access",
  refused: "Refused",
  stream: "Stream",
  clock: "Clock",
  disk: "Disk",
  off_layout: "Off the layout",
  ended: "Ended",
  elsewhere: "Other station",
};
const URGENT = ["no_gaze", "recording", "fault", "disconnected", "bad_token", "refused"];
const MAX_NOTICES = 3;

const [alarms, notices] = ["alarms", "notices"].map((id) => document.getElementById(id));
const headline = ({ code }) => HEADLINES[code] ?? code;
const isUrgent = ({ code }) => URGENT.includes(code);

export function showAlarms(raised, stream) {
  const banners = raised.map((alarm) =>
    el("p", isUrgent(alarm) ? "urgent" : "", el("b", "", headline(alarm)), alarm.message),
  );
  if (alarms.textContent !== banners.map((banner) => banner.textContent).join("")) {
    alarms.replaceChildren(...banners);
  }
  const urgent = raised.find(isUrgent);
  document.body.classList.toggle("alarmed", Boolean(urgent));
  const title = [urgent && `⚠ ${headline(urgent)}`, stream, "gazestream"].filter(Boolean).join(" · ");
  if (document.title !== title) document.title = title;
}

/** Tell of something that has happened. The same thing is told once. */
export function notify(title, text) {
  if ([...notices.querySelectorAll("span")].some((span) => span.textContent === text)) return;
  const notice = el("p", "", el("b", "", title), el("span", "", text));
  notice.append(button("Dismiss", () => notice.remove()));
  notices.append(notice);
  if (notices.children.length > MAX_NOTICES) notices.firstChild.remove();
}
