// Line plots: the losses, and an activation with its slope.

import { INK, axes } from "./canvas.js";

const SECOND = "#c2255c"; // the keys in style.css have these two colours as well

/** Draw one curve solid and the other dashed. */
function drawPair({ pen, x, y }, places, curves) {
  curves.forEach((values, second) => {
    pen.beginPath();
    values.forEach((value, i) => pen.lineTo(x(places(i)), y(value)));
    pen.setLineDash(second ? [5, 3] : []);
    Object.assign(pen, { strokeStyle: second ? SECOND : INK, lineWidth: 2 }).stroke();
  });
}

export function drawLosses(canvas, { loss, val_loss: validation }) {
  const top = [...loss, ...validation].reduce((a, b) => Math.max(a, b), 1e-9);
  const high = [Math.max(loss.length - 1, 10), 1.08 * top];
  drawPair(axes(canvas, [0, 0], high, ["epoch", "loss"], 1), (i) => i, [loss, validation]);
}

export function drawActivation(canvas, { z, a, slope }) {
  const [low, high] = [Math.min(0, ...a, ...slope), Math.max(1, ...a, ...slope)];
  const room = 0.05 * (high - low);
  const plot = axes(canvas, [z[0], low - room], [z.at(-1), high + room], ["z", ""]);
  drawPair(plot, (i) => z[i], [a, slope]);
}
