// What the reader can choose, and how choices travel in a link. Settings are pasted into a Python
// program, so a link's value is accepted only if it is one of the choices listed here.

const plain = (...values) => new Map(values.map((value) => [`${value}`, `${value}`]));
const named = (labels) => new Map(Object.entries(labels));

export const MOST_LAYERS = 8;
export const MOST_UNITS = 16;
export const ACTIVATIONS = plain(
  "sigmoid", "tanh", "relu", "leaky_relu", "gelu", "silu", "linear", "custom",
);

export const CHOICES = {
  data: named({
    blobs: "Two blobs",
    xor: "XOR",
    circles: "Circles",
    moons: "Moons",
    spirals: "Spirals",
    iris: "Iris flowers",
    penguins: "Penguins",
  }),
  points: plain(20, 40, 100, 200, 400),
  noise: plain(0, 0.05, 0.1, 0.2, 0.3, 0.4),
  inputs: named({ standardized: "Standardized", raw: "As they are" }),
  optimizer: plain("SGD", "RMSprop", "Adam"),
  rate: plain(0.00001, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100),
  batch: plain(1, 4, 8, 16, 32, 64, 400),
  weights: named({ glorot: "Glorot", he: "He", tiny: "Tiny", huge: "Huge", zeros: "Zeros" }),
  l2: plain(0, 0.0001, 0.001, 0.003, 0.01, 0.03, 0.1),
  seed: plain(0, 1, 2, 3, 4, 5, 6, 7, 8, 9),
};

const DEFAULTS = {
  data: "blobs",
  points: "200",
  noise: "0.4",
  inputs: "standardized",
  optimizer: "SGD",
  rate: "0.3",
  batch: "16",
  weights: "glorot",
  l2: "0",
  seed: "0",
};

export const FIRST_FORMULA = "def custom(z):\n    return z + np.sin(z) ** 2";

const stack = (count, units, activation) => Array(count).fill({ units, activation });

export const PRESETS = new Map(Object.entries({
  neuron: {
    title: "One neuron",
    lesson: "One sigmoid neuron draws one straight line. Press Run and watch it find its place, " +
      "then choose data that no line can separate.",
    settings: { rate: "0.1" },
  },
  xor: {
    title: "XOR",
    lesson: "No straight line separates XOR, so one neuron's loss sticks near ln 2 = 0.69, a " +
      "coin toss. Run it, then add a hidden layer and watch its neurons share the work.",
    settings: { data: "xor", noise: "0.1" },
  },
  saturation: {
    title: "Saturation",
    lesson: "Flippers are about 200 mm long, which pushes the sigmoids far out to where they " +
      "are flat, so they answer the same to every penguin. Run it, then set Inputs to Standardized.",
    settings: { data: "penguins", inputs: "raw", rate: "0.1", layers: stack(1, 6, "sigmoid") },
  },
  "vanishing-gradients": {
    title: "Vanishing gradients",
    lesson: "A sigmoid's slope is ¼ at most, so the gradient shrinks at each layer on its way " +
      "back, and the first layers never learn. Run it, then set All layers to tanh.",
    settings: { data: "circles", noise: "0.05", rate: "0.1", layers: stack(8, 4, "sigmoid") },
  },
  overfitting: {
    title: "Overfitting",
    lesson: "A large network learns 40 noisy points by heart: the training loss falls while the " +
      "validation loss climbs. Run it, then set the L2 penalty to 0.01, or give it more points.",
    settings: {
      data: "moons", points: "40", noise: "0.4", optimizer: "Adam", rate: "0.01", seed: "3",
      layers: stack(2, 16, "relu"),
    },
  },
}));

export const settingsOf = (preset) => ({ ...DEFAULTS, layers: [], ...PRESETS.get(preset).settings });

export const usesFormula = ({ layers }) => layers.some((layer) => layer.activation === "custom");

function readLayers(text) {
  const layers = (text ? text.split(".") : []).map((part) => {
    const [, units, activation] = part.match(/^([1-9]\d?)-(\w+)$/) ?? [];
    return Number(units) <= MOST_UNITS && ACTIVATIONS.has(activation)
      && { units: Number(units), activation };
  });
  return layers.length <= MOST_LAYERS && layers.every(Boolean) && layers;
}

/** Read a link's query. `code` is a stranger's text, and `refused` names what made no sense. */
export function fromLink(query) {
  const given = new URLSearchParams(query);
  const preset = PRESETS.has(given.get("preset")) ? given.get("preset") : null;
  const settings = settingsOf(preset ?? "neuron");
  const refused = given.has("preset") && !preset ? ["preset"] : [];
  const names = ["layers", ...Object.keys(CHOICES)].filter((name) => given.has(name));
  for (const name of names) {
    const text = given.get(name);
    const value = name === "layers" ? readLayers(text) : CHOICES[name].has(text) && text;
    if (value) settings[name] = value;
    else refused.push(name);
  }
  // Unseen characters could make the code look different from what it is.
  const code = given.get("code")?.replace(/(?![\n\t])\p{C}/gu, "\ufffd");
  return { settings, code, refused, preset: preset ?? (names.length ? null : "neuron") };
}

/** Write a link's query. Nothing of the reader's file goes in, not even its name. */
export function toLink(settings, formula, preset) {
  const query = new URLSearchParams(preset ? { preset } : {});
  for (const [name, choices] of Object.entries(CHOICES)) {
    if (choices.has(settings[name])) query.set(name, settings[name]);
  }
  query.set("layers", settings.layers.map((one) => `${one.units}-${one.activation}`).join("."));
  if (formula !== FIRST_FORMULA && usesFormula(settings)) query.set("code", formula);
  return `?${query}`;
}
