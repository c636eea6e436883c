// Joins the controls to the run. Every change of a setting writes a new program and starts it.

import { drawActivation } from "./curves.js";
import { element, fill, part, say } from "./dom.js";
import { watchFile } from "./file-form.js";
import { showNetwork } from "./network.js";
import { isMadeUp, namesOf, program } from "./program.js";
import { Python } from "./python.js";
import { Run } from "./run.js";
import {
  CHOICES, FIRST_FORMULA, PRESETS, fromLink, settingsOf, toLink, usesFormula,
} from "./settings.js";
import { drawRun, showProgram, showProgress, showRun } from "./view.js";

const link = fromLink(location.search);
let { settings, preset } = link;
let formula = link.code ? null : FIRST_FORMULA; // only ever code that the reader has asked to run
let curve = null;
let table = null;

const python = new Python(showProgress, (warning) => say("warning", `Warning: ${warning}`));
const run = new Run(python, () => showRun(run));
const address = () => new URL(toLink(settings, formula ?? link.code, preset), location.href).href;

function restart() {
  const { columns, classes } = namesOf(settings, table);
  const typed = usesFormula(settings);
  const waiting = typed && formula === null;
  const next = waiting ? null : { text: program(settings, formula, table), typed, columns, classes };
  part("waiting").hidden = !waiting;
  showNetwork(settings.layers, classes.length, (layers) => change({ layers }));
  showProgram(next);
  run.start(next);
}

function showSettings() {
  for (const [name, choices] of Object.entries(CHOICES)) {
    const own = name === "data" && table ? [["file", "Your file"]] : [];
    fill(part(name), [...choices, ...own], settings[name]);
  }
  for (const name of ["points", "noise"]) part(name).disabled = !isMadeUp(settings.data);
  for (const button of part("presets").children) button.ariaPressed = button.value === preset;
  say("lesson", PRESETS.get(preset)?.lesson ?? "");
}

function change(news) {
  const leavesLesson = news.data && news.data !== settings.data && !news.layers;
  if (leavesLesson) preset = null;
  settings = { ...settings, ...news };
  history.replaceState(null, "", address());
  say("notice", "");
  showSettings();
  restart();
}

async function showCurve(code) {
  curve = await run.ask("curve", code);
  drawActivation(part("curve"), curve);
}

async function useFormula() {
  const code = part("formula").value;
  say("formula-message", "Trying it…");
  try {
    await showCurve(code);
  } catch (error) {
    return say("formula-message", error.message, true);
  }
  formula = code;
  part("stranger").hidden = true;
  const flat = curve.slope.every((slope) => slope === 0);
  say("formula-message", flat
    ? "In use, but its slope is 0 all along the curve, so no gradient gets through it."
    : "In use in the layers that are set to custom.");
  const layers = settings.layers.length ? settings.layers : [{ units: 4 }];
  const custom = layers.map(({ units }) => ({ units, activation: "custom" }));
  change(usesFormula(settings) ? {} : { layers: custom });
}

async function diagnose() {
  const asked = run.program;
  if (run.running) run.goTo(run.epoch);
  say("diagnosis", "Looking…");
  const report = await run.ask("diagnose").catch((error) => error.message);
  // The report is wrapped for a terminal, and a phone is narrower.
  const text = `After epoch ${run.epoch}: ${report.replace(/(?<=.{45})\n {3}(?!Remedy)/g, " ")}`;
  if (asked === run.program) say("diagnosis", text);
}

async function copy(text, done) {
  say("copied", "");
  try {
    await navigator.clipboard.writeText(text);
    say("copied", done);
  } catch {
    say("copied", "The browser keeps this page from the clipboard. Copy it yourself: ", true);
    const field = element("textarea", { value: text, readOnly: true, ariaLabel: "Text to copy" });
    part("copied").append(field);
    field.select();
  }
}

function fitFormula() {
  const { style } = part("formula");
  style.height = "0";
  style.height = `${part("formula").scrollHeight + 2}px`; // so that no line is out of sight
}

function redraw() {
  drawRun(run);
  if (curve) drawActivation(part("curve"), curve);
  fitFormula();
}

part("presets").append(...[...PRESETS].map(([value, { title }]) => {
  const onclick = () => {
    preset = value;
    change(settingsOf(value));
  };
  return element("button", { value, onclick }, title);
}));
for (const name in CHOICES) part(name).onchange = () => change({ [name]: part(name).value });
watchFile((found) => {
  table = found;
  change({ data: "file" });
});

part("run").onclick = () => run.goTo(run.running ? run.epoch : Infinity);
part("step").onclick = () => run.goTo((run.running ? run.epoch : Math.max(run.until, run.epoch)) + 1);
part("reset").onclick = () => {
  run.goTo(0);
  restart();
};
// The theme turns the page on a bare N or P, which would lose the run.
part("app").onkeydown = (event) => event.stopPropagation();
part("diagnose").onclick = diagnose;
part("use-formula").onclick = useFormula;
part("formula").oninput = fitFormula;
part("copy").onclick = () => copy(part("program").textContent, "Copied the program.");
part("share").onclick = () => {
  const without = settings.data === "file" ? ", but nothing of your file" : "";
  copy(address(), `Copied a link. It has the settings${without}.`);
};

part("unstarted").hidden = true;
part("app").hidden = false;
part("formula").value = link.code || FIRST_FORMULA;
part("stranger").hidden = !link.code;
if (link.refused.length) {
  say("notice", `The link has no usable value for: ${link.refused.join(", ")}. The default is used.`);
}
addEventListener("resize", redraw);
showSettings();
restart();
fitFormula();
if (formula) showCurve(formula).catch(() => {}); // if Python fails to load, the run says so
