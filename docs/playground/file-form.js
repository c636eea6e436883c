// The controls for the reader's own file. A file that fails leaves the present data in use.

import { fill, part, say } from "./dom.js";
import { columnNames, guess, readRows, toTable } from "./table.js";

const COLUMNS = ["across", "up", "label"];

export function watchFile(onTable) {
  let file = null;
  let rows = null;

  const choice = () => ({
    ...Object.fromEntries(COLUMNS.map((name) => [name, Number(part(name).value)])),
    mark: part("mark").value,
    header: part("header").checked,
    skip: part("skip").checked,
  });

  function use(chosen) {
    const names = columnNames(rows, chosen.header).map((name) => name.slice(0, 60));
    for (const name of COLUMNS) fill(part(name), names.entries(), chosen[name]);
    part("mark").value = chosen.mark;
    part("header").checked = chosen.header;
    part("skip").checked = chosen.skip;
    part("columns").hidden = false;
    try {
      const table = toTable(rows, chosen);
      say("file-message", `${file.name}: ${table.notes.join(" ")}`);
      onTable(table);
    } catch (error) {
      say("file-message", `${file.name}: ${error.message}`, true);
    }
  }

  async function read() {
    const mine = file;
    part("file-options").hidden = false;
    part("columns").hidden = true;
    say("file-message", "Reading…");
    try {
      const found = await readRows(mine, part("encoding").value);
      if (mine === file) use(guess((rows = found)));
    } catch (error) {
      if (mine === file) say("file-message", `${mine.name}: ${error.message}`, true);
    }
  }

  part("choose-file").onclick = () => part("file").click();
  part("file").onchange = ({ target }) => {
    if (!target.files.length) return;
    [file] = target.files;
    target.value = ""; // so that the same file, once mended, can be chosen again
    part("encoding").selectedIndex = 0;
    read();
  };
  part("encoding").onchange = read;
  part("columns").onchange = () => use(choice());
}
