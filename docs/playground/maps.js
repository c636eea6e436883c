// Pictures of the plane: the classes that the network chooses, and each neuron's response.

import { INK, axes } from "./canvas.js";

const CLASSES = [
  [0, 114, 178], [230, 140, 0], [0, 158, 115], [204, 101, 167],
  [86, 180, 233], [200, 60, 20], [110, 80, 190], [120, 120, 120],
];
const [NEGATIVE, POSITIVE] = [[112, 60, 160], [20, 120, 100]];

export const colourOf = (id) => `rgb(${CLASSES[id]})`;

/** Fill a square canvas, given each pixel's `[colour, strength]`. */
function paint(canvas, pixels, shade) {
  const side = Math.sqrt(pixels);
  const image = new ImageData(side, side);
  for (let i = 0; i < pixels; i += 1) {
    const [colour, strength] = shade(i);
    for (let c = 0; c < 3; c += 1) image.data[4 * i + c] = 255 + (colour[c] - 255) * strength;
    image.data[4 * i + 3] = 255;
  }
  if (canvas.width !== side) canvas.width = canvas.height = side;
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function drawResponses(canvases, pictures) {
  const largest = (picture) => picture.reduce((most, value) => Math.max(most, Math.abs(value)), 1);
  pictures.forEach((picture, unit) => {
    const scale = largest(picture);
    const shade = (i) => [picture[i] < 0 ? NEGATIVE : POSITIVE, Math.abs(picture[i]) / scale];
    paint(canvases[unit], picture.length, shade);
  });
}

/** Marching squares: in each cell of the grid, join the places where the likeliest class changes. */
function traceBoundary(pen, box, p, winners) {
  const side = Math.sqrt(winners.length);
  const crossing = (i, j) => {
    const [near, far] = [i, j].map((k) => p[winners[i]][k] - p[winners[j]][k]);
    const between = (from, to) => (from + ((to - from) * near) / (near - far)) / (side - 1);
    return [
      box.left + box.width * between(i % side, j % side),
      box.top + box.height * between(Math.floor(i / side), Math.floor(j / side)),
    ];
  };
  pen.beginPath();
  for (let i = 0; i < winners.length - side; i += 1) {
    if (i % side === side - 1) continue;
    const corners = [i, i + 1, i + side + 1, i + side, i];
    for (let k = 0, first = true; k < 4; k += 1) {
      if (winners[corners[k]] === winners[corners[k + 1]]) continue;
      pen[first ? "moveTo" : "lineTo"](...crossing(corners[k], corners[k + 1]));
      first = false;
    }
  }
  Object.assign(pen, { strokeStyle: INK, lineWidth: 1.5, lineCap: "round" }).stroke();
}

const shading = document.createElement("canvas");

export function drawDecisions(canvas, scene, p, columns) {
  const { pen, box, x, y } = axes(canvas, scene.low, scene.high, columns);
  const winners = p[0].map((_, i) => p.reduce((best, one, id) => (one[i] > p[best][i] ? id : best), 0));
  const sureness = (i) => (p[winners[i]][i] * p.length - 1) / (p.length - 1);
  paint(shading, winners.length, (i) => [CLASSES[winners[i]], 0.05 + 0.33 * sureness(i)]);
  const inner = shading.width - 1; // from the middle of the first pixel to that of the last
  pen.drawImage(shading, 0.5, 0.5, inner, inner, box.left, box.top, box.width, box.height);
  traceBoundary(pen, box, p, winners);

  for (let i = scene.points.length - 1; i >= 0; i -= 1) {
    const [colour, training] = [colourOf(scene.ids[i]), i < scene.training];
    pen.beginPath();
    pen.arc(x(scene.points[i][0]), y(scene.points[i][1]), training ? 3.8 : 2.4, 0, 2 * Math.PI);
    if (training) Object.assign(pen, { fillStyle: colour }).fill();
    Object.assign(pen, { strokeStyle: training ? "white" : colour, lineWidth: 1 }).stroke();
  }
}
