// The page's line to the worker. It takes one request at a time.

/** Python is gone, with all that it knew. The next request starts another. */
export class Crash extends Error {}

export class Python {
  #worker = null;

  constructor(onProgress, onWarning) {
    Object.assign(this, { onProgress, onWarning });
  }

  /** Call a function of session.py. Only ending the worker can stop code that never returns. */
  async call(job, argument, seconds = Infinity) {
    if (!this.#worker) await this.#boot();
    return this.#send({ job, argument }, seconds);
  }

  async #boot() {
    // A worker made from a blob is bound by the page's security policy, which bars other sites.
    const source = `import ${JSON.stringify(new URL("worker.js", import.meta.url))};`;
    const address = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    this.#worker = new Worker(address, { type: "module" });
    this.onProgress({ loaded: 0, total: 0 });
    try {
      await this.#send({ job: "boot" }, Infinity);
    } catch (error) {
      throw new Error(`Python could not be loaded (${error.cause}).`);
    } finally {
      URL.revokeObjectURL(address);
      this.onProgress(null);
    }
  }

  #send(request, seconds) {
    let timer;
    return new Promise((resolve, reject) => {
      const crash = (cause, message = `Python crashed: ${cause}`) => {
        this.#worker.terminate();
        this.#worker = null;
        reject(new Crash(message, { cause }));
      };
      if (seconds < Infinity) {
        const message = `Your code was stopped after ${seconds} seconds. Has it an endless loop?`;
        timer = setTimeout(crash, 1000 * seconds, "timeout", message);
      }
      this.#worker.onerror = (event) => crash(event.message ?? "the worker did not start");
      this.#worker.onmessage = ({ data }) => {
        if (data.progress) return request.job === "boot" && this.onProgress(data.progress);
        if (data.crash) return crash(data.crash);
        data.warnings.forEach((warning) => this.onWarning(warning));
        return data.error ? reject(new Error(data.error)) : resolve(data.result);
      };
      this.#worker.postMessage(request);
    }).finally(() => clearTimeout(timer));
  }
}
