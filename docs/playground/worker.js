// The web worker: it starts Python, installs the wheels, and hands each request to session.py.

const near = (path) => new URL(path, import.meta.url).href;

async function get(path) {
  const response = await fetch(near(path));
  if (!response.ok) throw new Error(`${path} gave status ${response.status}`);
  return response;
}

/** Report the bytes of every download from here on, those that Pyodide makes included. */
function countDownloads(total) {
  const plainFetch = fetch;
  let loaded = 0;
  async function count(reader) {
    for (let part; !(part = await reader.read()).done;) {
      loaded += part.value.length;
      postMessage({ progress: { loaded, total } });
    }
  }
  self.fetch = async (...request) => {
    const response = await plainFetch(...request);
    count(response.clone().body.getReader()).catch(() => {}); // the caller hears of a failure too
    return response;
  };
  return () => { self.fetch = plainFetch; };
}

async function boot() {
  const { wheels, bytes } = await (await get("runtime/manifest.json")).json();
  const stopCounting = countDownloads(bytes);
  const { loadPyodide } = await import(near("runtime/pyodide.mjs"));
  const [python, ...archives] = await Promise.all([
    loadPyodide({ indexURL: near("runtime/"), stdout() {} }),
    ...wheels.map(async (name) => (await get(`runtime/${name}`)).arrayBuffer()),
  ]);
  stopCounting();
  python.setStdin({ error: true });
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  for (const archive of archives) python.unpackArchive(archive, "zip", { extractDir });
  python.runPython(await (await get("session.py")).text());
  return python.globals.get("answer");
}

const ready = boot();

self.onmessage = async ({ data }) => {
  try {
    const answer = await ready;
    if (data.job === "boot") return postMessage({ warnings: [] });
    const reply = answer(JSON.stringify([data.job, data.argument]));
    postMessage(reply.toJs({ dict_converter: Object.fromEntries, create_pyproxies: false }));
    reply.destroy();
  } catch (error) {
    postMessage({ crash: error.message ?? `${error}` });
  }
};
