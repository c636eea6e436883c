// From a CSV file to two columns of numbers and one of classes. Papa Parse does the parsing.

const MOST_MEGABYTES = 20;
const MOST_ROWS = 1000;
const MOST_CLASSES = 8;
const GAP = /^(|na|n\/a|#n\/a|nan|null|\?|-)$/i;
const NUMBER = {
  ".": /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i,
  ",": /^[-+]?(\d+(,\d*)?|,\d+)(e[-+]?\d+)?$/i,
};
const GROUPED = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/; // 3,750 may be nearly four, or nearly four thousand

const shown = (text) => `“${text.length > 40 ? `${text.slice(0, 40)}…` : text}”`;
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const isUnlabelled = (cell) => GAP.test(cell) && cell !== "-"; // classes may well be + and -
const isNumber = (cell, mark) => NUMBER[mark].test(cell);

/** Papa's own guess goes by the number of fields, which decimal commas mislead. */
function delimiterOf(text) {
  const fits = (delimiter) => Papa.parse(text, { delimiter, preview: 20, skipEmptyLines: "greedy" })
    .data.slice(0, 2).every((row) => row.length >= 3);
  return ["\t", ";", "|", ","].find(fits) ?? "";
}

/** Return the rows that are not blank, each as `{number, cells}`. */
export async function readRows(file, encoding) {
  if (file.size > MOST_MEGABYTES * 1e6) {
    throw new Error(`The file has ${(file.size / 1e6).toFixed(1)} MB, and the limit is ` +
      `${MOST_MEGABYTES} MB. Save a sample of its rows: ${MOST_ROWS} are enough.`);
  }
  const bytes = await file.arrayBuffer();
  let text;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    text = "\0";
  }
  if (text.includes("\0")) {
    throw new Error(`The file is not ${encoding} text. Choose its encoding, or if it is a ` +
      "spreadsheet, save it as CSV UTF-8.");
  }
  text = text.replace(/\r\n?/g, "\n");
  const { data, errors } = Papa.parse(text, { delimiter: delimiterOf(text.slice(0, 1e6)) });
  const broken = errors.find((error) => error.type === "Quotes");
  if (broken) throw new Error(`Row ${broken.row + 1} has a quotation mark without its partner.`);
  const rows = data
    .map((cells, index) => ({ number: index + 1, cells: cells.map((cell) => cell.trim()) }))
    .filter(({ cells }) => cells.some(Boolean));
  if (rows.length < 2) throw new Error("The file has no rows of data.");
  if (rows[0].cells.length < 3) {
    throw new Error(`The first row has ${counted(rows[0].cells.length, "column")}, but three ` +
      "are needed: two of numbers and one of classes, parted by commas, semicolons or tabs.");
  }
  return rows;
}

export function columnNames(rows, header) {
  return rows[0].cells.map((cell, index) => (header && cell) || `column ${index + 1}`);
}

/** A first choice of how to read the rows, which the reader can change. */
export function guess(rows) {
  const sample = rows.slice(1).filter((_, i) => i < 100 || i % Math.ceil(rows.length / 1000) === 0);
  const columns = rows[0].cells.map((_, index) => {
    const cells = sample.map((row) => row.cells[index] ?? "").filter((cell) => !GAP.test(cell));
    const numbers = cells.filter((cell) => isNumber(cell, ".") || isNumber(cell, ","));
    const numeric = numbers.length > cells.length / 2;
    return { index, numbers, numeric, kinds: new Set(cells).size, name: rows[0].cells[index] };
  });
  const numeric = columns.filter((column) => column.numeric);
  const numbers = numeric.flatMap((column) => column.numbers);
  const votes = (mark) => numbers.filter((cell) => cell.includes(mark) && !GROUPED.test(cell)).length;

  const few = columns.filter(({ kinds }) => kinds >= 2 && kinds <= MOST_CLASSES);
  const label = few.find((one) => one === columns.at(-1) && (!one.numeric || few.length === 1))
    ?? few.find((one) => !one.numeric) ?? few.at(-1) ?? columns.at(-1);
  const measured = numeric.filter(({ name }) => !/^(id|index|)$/i.test(name));
  const inputs = [...new Set([...measured, ...numeric, ...columns])].filter((one) => one !== label);
  const looksLikeData = ({ name }) => isNumber(name, ".") || isNumber(name, ",");
  return {
    across: inputs[0].index,
    up: inputs[1].index,
    label: label.index,
    mark: votes(",") > votes(".") ? "," : ".",
    header: !numeric.length || !numeric.every(looksLikeData),
    skip: false,
  };
}

/** Say why a row is unusable, if it is. */
function faultOf({ number, cells }, names, { across, up, mark }) {
  if (cells.length < names.length || cells.slice(names.length).some(Boolean)) {
    return `Row ${number} has ${counted(cells.length, "cell")}, but the first has ${names.length}.`;
  }
  for (const index of [across, up]) {
    const cell = cells[index];
    const place = `Row ${number} has ${shown(cell)} in ${shown(names[index])}, which is`;
    if (GAP.test(cell)) continue;
    if (!isNumber(cell, mark)) {
      return isNumber(cell, mark === "." ? "," : ".")
        ? `${place} a number only with the other decimal mark. Thousands must not be marked.`
        : `${place} not a number.`;
    }
    if (Math.abs(cell.replace(",", ".")) > 1e100) return `${place} too large.`;
  }
  return null;
}

/** Keep an even spread of each class, and two rows of it at least. */
function thinned(group, share) {
  const count = Math.max(2, Math.round(group.length * share));
  return Array.from({ length: count }, (_, i) => group[Math.floor((i * group.length) / count)]);
}

/** Return `{columns, classes, x, y, notes}`, or throw an error that names the cause. */
export function toTable(rows, choice) {
  const { across, up, label, mark, header, skip } = choice;
  if (new Set([across, up, label]).size < 3) throw new Error("Choose three different columns.");
  const names = columnNames(rows, header);
  const remedy = "Mend the file, choose another column, or tick “Leave out faulty rows”.";
  const groups = new Map();
  let gaps = 0;
  let faulty = 0;
  for (const row of rows.slice(header ? 1 : 0)) {
    const { cells } = row;
    const fault = faultOf(row, names, choice);
    if (fault && !skip) throw new Error(`${fault} ${remedy}`);
    if (fault) faulty += 1;
    else if (GAP.test(cells[across]) || GAP.test(cells[up]) || isUnlabelled(cells[label])) gaps += 1;
    else {
      // As classes, 1 and 1.0 are the same.
      const name = cells[label].replace(/^(-?\d+)[.,]0{1,2}$/, "$1");
      if (!groups.has(name)) groups.set(name, []);
      groups.get(name).push([across, up].map((index) => Number(cells[index].replace(",", "."))));
    }
  }

  const column = `The column ${shown(names[label])}`;
  if (groups.size > MOST_CLASSES) {
    throw new Error(`${column} has ${counted(groups.size, "different value")}. The playground ` +
      `tells classes apart, ${MOST_CLASSES} at most: choose a column of categories.`);
  }
  for (const [name, group] of groups) {
    if (group.length > 1) continue;
    if (!skip) throw new Error(`${column} has ${shown(name)} in only one row. ${remedy}`);
    groups.delete(name);
    faulty += 1;
  }
  if (!groups.size) throw new Error("No row is usable in all three of these columns.");
  const classes = [...groups.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  if (classes.length === 1) {
    throw new Error(`${column} has only one class, ${shown(classes[0])}. Two are needed.`);
  }

  const total = [...groups.values()].reduce((sum, group) => sum + group.length, 0);
  const kept = classes.map((name) => thinned(groups.get(name), Math.min(1, MOST_ROWS / total)));
  const x = kept.flat();
  [across, up].forEach((index, axis) => {
    if (x.every((point) => point[axis] === x[0][axis])) {
      throw new Error(`The column ${shown(names[index])} is ${x[0][axis]} in every row.`);
    }
  });
  const alike = classes.filter((name) => (
    classes.some((other) => other !== name && other.toLowerCase() === name.toLowerCase())
  ));
  const notes = [
    x.length < total
      ? `Using ${counted(x.length, "row")}, spread evenly over ${total.toLocaleString("en")}.`
      : `Using ${counted(total, "row")}.`,
    gaps && `Left out ${counted(gaps, "row")} with a gap.`,
    faulty && `Left out ${counted(faulty, "faulty row")}.`,
    alike.length && `${alike.map(shown).join(" and ")} count as different classes.`,
  ].filter(Boolean);
  const y = kept.flatMap((group, id) => group.map(() => id));
  return { columns: [names[across], names[up]], classes, x, y, notes };
}
