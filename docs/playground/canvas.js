// What all the plots share: a sharp canvas, and axes.

export const INK = "#33291f";
const FAINT = "#6f675e";

const short = (value) => `${Number(value.toPrecision(8))}`.replace(/^-/, "−");

/** A few round numbers between two limits. */
function ticks(low, high, leastStep = 0) {
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(leastStep, power * [1, 2, 5, 10].find((one) => one * power >= rough));
  const first = Math.ceil(low / step);
  return [0, 1, 2, 3, 4, 5].map((i) => (first + i) * step).filter((value) => value <= high);
}

/** Clear a canvas and draw axes. Return its pen, and functions from data to positions on it. */
export function axes(canvas, low, high, [across, up], leastStep) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const box = { left: 46, top: 6, width: width - 58, height: height - 40 };
  const x = (value) => box.left + (box.width * (value - low[0])) / (high[0] - low[0]);
  const y = (value) => box.top + (box.height * (high[1] - value)) / (high[1] - low[1]);

  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
  Object.assign(pen, { fillStyle: FAINT, strokeStyle: "#e9e4dc", lineJoin: "round" });
  pen.textAlign = "right";
  for (const value of ticks(low[1], high[1])) {
    pen.fillText(short(value), box.left - 4, y(value), 29);
    pen.strokeRect(box.left, y(value), box.width, 0);
  }
  pen.textAlign = "center";
  for (const value of ticks(low[0], high[0], leastStep)) {
    pen.fillText(short(value), x(value), height - 24, box.width / 6);
    pen.strokeRect(x(value), box.top, 0, box.height);
  }
  pen.fillText(across.slice(0, 40), box.left + box.width / 2, height - 8, box.width);
  pen.save();
  pen.rotate(-Math.PI / 2);
  pen.fillText(up.slice(0, 40), -box.top - box.height / 2, 7, box.height);
  pen.restore();
  return { pen, box, x, y };
}
