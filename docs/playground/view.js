// Shows a run: its buttons, numbers, pictures and program.

import { drawLosses } from "./curves.js";
import { element, part, say } from "./dom.js";
import { colourOf, drawDecisions } from "./maps.js";
import { drawNetwork } from "./network.js";
import { ending } from "./program.js";

let drawn = null; // the frame that the canvases show

export function showProgress(progress) {
  part("loading").hidden = !progress;
  if (!progress) return;
  const { loaded, total } = progress;
  const megabytes = (bytes) => (bytes / 1e6).toFixed(0);
  const downloading = loaded < total;
  if (downloading) part("progress").value = loaded / total;
  else part("progress").removeAttribute("value");
  say("loading-text", downloading
    ? `Loading Python: ${megabytes(loaded)} of ${megabytes(total)} MB`
    : "Starting Python…");
}

export function showProgram(program) {
  const key = (name, id) => {
    const dot = element("i", { className: "pg-dot" });
    dot.style.background = colourOf(id);
    return element("span", {}, dot, element("bdi", {}, name.slice(0, 60)));
  };
  part("classes").replaceChildren(...(program?.classes.map(key) ?? []));
  part("program-start").textContent = program?.text ?? "";
  part("diagnosis").textContent = "";
  for (const name of ["warning", "copied"]) say(name, "");
}

export function drawRun({ frame, scene, history, program }) {
  if (!history) return;
  drawDecisions(part("map"), scene, frame.probabilities, program.columns);
  drawLosses(part("losses"), history);
  drawNetwork(frame);
  drawn = frame;
}

function advice({ message }, program) {
  const suspect = program.typed && message.includes("finite");
  const hint = suspect ? " Your activation may be NaN or infinite for a z beyond ±5." : "";
  return `${message}${hint}\nPress Reset, or change a setting.`;
}

export function showRun(run) {
  const { history, program, error } = run;
  part("app").dataset.busy = run.busy;
  part("app").classList.toggle("pg-stale", !history);
  say("run", run.running ? "Pause" : "Run");
  for (const name of ["run", "step"]) part(name).disabled = !program || Boolean(error);
  for (const name of ["reset", "copy"]) part(name).disabled = !program;
  part("diagnose").disabled = !run.ready;
  say("epoch", `${run.epoch}`);
  say("error", error ? advice(error, program) : "", true);
  say("program-end", program ? ending(run.epoch) : "");
  for (const name of ["loss", "val_loss", "accuracy", "val_accuracy"]) {
    const value = history?.[name].at(-1);
    const text = name.endsWith("loss") ? value?.toPrecision(3) : `${(100 * value).toFixed(1)}%`;
    say(name, history ? text : "–");
    part(name).value = value ?? "";
  }
  if (run.frame !== drawn) drawRun(run);
}
