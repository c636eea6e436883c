// Writes the Python program for some settings. The worker runs this very text.

import { usesFormula } from "./settings.js";

const BUNDLED = {
  iris: {
    features: [2, 3],
    columns: ["petal length (cm)", "petal width (cm)"],
    classes: ["setosa", "versicolor", "virginica"],
  },
  penguins: {
    features: [2, 0],
    columns: ["flipper length (mm)", "bill length (mm)"],
    classes: ["Adelie", "Chinstrap", "Gentoo"],
  },
};

const INITIALIZERS = {
  he: '"he_normal"',
  tiny: "initializers.RandomNormal(stddev=0.01)",
  huge: "initializers.RandomNormal(stddev=10)",
  zeros: '"zeros"',
};

export const isMadeUp = (data) => data !== "file" && !(data in BUNDLED);

/** The names of the two inputs, and of the classes in the order of the network's outputs. */
export function namesOf({ data }, table) {
  if (isMadeUp(data)) return { columns: ["x₁", "x₂"], classes: ["class 0", "class 1"] };
  return BUNDLED[data] ?? table;
}

/** A Python string with this text, whatever is in it. Unseen characters are spelled out. */
function quoted(text) {
  const spelled = (one) => `\\U${one.codePointAt(0).toString(16).padStart(8, "0")}`;
  return JSON.stringify(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, spelled);
}

function dataLines({ data, points, noise, seed }, table) {
  if (isMadeUp(data)) {
    return `x, y = datasets.${data}(${points}, noise=${noise}, seed=${seed})
x_val, y_val = datasets.${data}(200, noise=${noise}, seed=${Number(seed) + 10})`;
  }
  if (data in BUNDLED) {
    const features = `[:, [${BUNDLED[data].features.join(", ")}]]`;
    return `(x, y), (x_val, y_val) = datasets.${data}.load_data()
x, x_val = x${features}, x_val${features}  # ${BUNDLED[data].columns.join(", ")}`;
  }
  return `columns = [${table.columns.map(quoted).join(", ")}]
classes = [${table.classes.map(quoted).join(", ")}]
x = np.array(${JSON.stringify(table.x)}, dtype=float)
y = np.array(${JSON.stringify(table.y)})  # positions in classes
chance = np.random.default_rng(${seed}).random(len(y))
held_out = np.lexsort([chance, y])[3::4]  # a random quarter of each class
x_val, y_val = x[held_out], y[held_out]
x, y = np.delete(x, held_out, axis=0), np.delete(y, held_out)`;
}

export function program(settings, formula, table) {
  const { inputs, weights, l2, optimizer, rate, batch, seed } = settings;
  const classes = namesOf(settings, table).classes.length;
  const scaled = inputs === "standardized";
  const options = [
    weights in INITIALIZERS && `"kernel_initializer": ${INITIALIZERS[weights]}`,
    l2 !== "0" && `"kernel_regularizer": regularizers.L2(${l2})`,
  ].filter(Boolean).join(", ");
  const dense = ({ units, activation }) => {
    const name = activation === "custom" ? activation : `"${activation}"`;
    return `layers.Dense(${units}, ${name}${options && ", **options"})`;
  };
  const last = classes > 2
    ? { units: classes, activation: "softmax" }
    : { units: 1, activation: "sigmoid" };
  const stack = ["Input((2,))", ...(scaled ? ["standardize"] : []), ...[...settings.layers, last].map(dense)];
  const modules = [
    settings.data !== "file" && "datasets",
    options.includes("initializers.") && "initializers",
    "layers",
    "optimizers",
    l2 !== "0" && "regularizers",
  ].filter(Boolean);

  return [
    "import numpy as np",
    `from potatolemon import Input, Model, ${modules.join(", ")}`,
    usesFormula(settings) && `\n${formula.trimEnd()}\n`,
    dataLines(settings, table),
    scaled && "standardize = layers.Normalization()\nstandardize.adapt(x)",
    options && `options = {${options}}`,
    `model = Model(
    [
${stack.map((layer) => `        ${layer},`).join("\n")}
    ],
    seed=${seed},
    dtype="float64",
)
loss = "${classes > 2 ? "categorical" : "binary"}_crossentropy"
model.compile(optimizers.${optimizer}(${rate}), loss, metrics=["accuracy"], jit_compile=False)


def train(epochs):
    return model.fit(x, y, ${batch}, epochs, validation_data=(x_val, y_val), verbose=0).history
`,
  ].filter(Boolean).join("\n\n");
}

/** The lines that repeat a run of so many epochs. The worker calls `train` bit by bit instead. */
export const ending = (epochs) => `

if __name__ == "__main__":
    for name, values in train(epochs=${epochs || 100}).items():
        print(name, values[-1])
`;
