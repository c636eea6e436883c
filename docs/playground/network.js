// The network as a row for each layer: its controls, a picture of each neuron, and its gradient.

import { element, fill, part } from "./dom.js";
import { drawResponses } from "./maps.js";
import { ACTIVATIONS, MOST_LAYERS, MOST_UNITS } from "./settings.js";

const counted = (units) => `${units} neuron${units > 1 ? "s" : ""}`;

function row(title, units, controls) {
  const tiles = Array.from({ length: units }, () => element("canvas"));
  const ariaLabel = `${title}: the response of each neuron across the plane`;
  return element(
    "li",
    {},
    element("div", { className: "pg-row" }, element("b", {}, title), ...controls),
    element("div", { className: "pg-tiles", role: "img", ariaLabel }, ...tiles),
    element(
      "label",
      { className: "pg-gradient" },
      "gradient",
      element("meter", { min: -8, max: 0, value: -8 }),
      element("span"),
    ),
  );
}

function hiddenRow(layers, index, onChange) {
  const { units, activation } = layers[index];
  const title = `Layer ${index + 1}`;
  const change = (news) => onChange(layers.with(index, { units, activation, ...news }));
  const button = (text, ariaLabel, onclick, disabled = false) => (
    element("button", { ariaLabel, title: ariaLabel, onclick, disabled }, text)
  );
  const select = element("select", {
    ariaLabel: `${title}: activation`,
    onchange: () => change({ activation: select.value }),
  });
  return row(title, units, [
    button("−", `${title}: remove a neuron`, () => change({ units: units - 1 }), units === 1),
    element("span", { className: "pg-count", title: counted(units) }, units),
    button("+", `${title}: add a neuron`, () => change({ units: units + 1 }), units === MOST_UNITS),
    fill(select, ACTIVATIONS, activation),
    button("×", `Remove layer ${index + 1}`, () => onChange(layers.toSpliced(index, 1))),
  ]);
}

/** Rebuild the rows, leaving the keyboard's focus where it was. */
export function showNetwork(layers, classes, onChange) {
  const list = part("layers");
  const focused = list.contains(document.activeElement) && document.activeElement.ariaLabel;
  const [units, activation] = classes > 2 ? [classes, "softmax"] : [1, "sigmoid"];
  list.replaceChildren(
    ...layers.map((_, index) => hiddenRow(layers, index, onChange)),
    row("Output", units, [element("span", {}, `${counted(units)}, ${activation}`)]),
  );

  const add = part("add-layer");
  add.disabled = layers.length === MOST_LAYERS;
  add.onclick = () => onChange([...layers, layers.at(-1) ?? { units: 4, activation: "tanh" }]);
  const all = part("all-layers");
  const kinds = new Set(layers.map((layer) => layer.activation));
  const options = kinds.size > 1 ? [["", "mixed"], ...ACTIVATIONS] : ACTIVATIONS;
  fill(all, options, kinds.size === 1 ? layers[0].activation : "");
  all.parentElement.hidden = layers.length < 2;
  all.onchange = () => onChange(layers.map((layer) => ({ ...layer, activation: all.value })));

  if (focused) {
    const controls = [...list.querySelectorAll(":enabled")];
    const sameRow = (one) => one.ariaLabel.split(":")[0] === focused.split(":")[0];
    (controls.find((one) => one.ariaLabel === focused) ?? controls.find(sameRow) ?? add).focus();
  }
}

export function drawNetwork({ responses, gradients }) {
  [...part("layers").children].forEach((item, index) => {
    const size = gradients[index];
    drawResponses(item.querySelectorAll("canvas"), responses[index]);
    item.querySelector("meter").value = Math.min(Math.max(Math.log10(size) || 0, -8), 0);
    item.querySelector(".pg-gradient span").textContent = size.toExponential(1);
  });
}
