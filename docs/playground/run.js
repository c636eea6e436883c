// One training run: which program, how far it has got, and how far it is to go.

import { Crash } from "./python.js";

const PATIENCE = { curve: 10, other: 60 }; // seconds that typed code may take over one request
const nextFrame = () => new Promise(requestAnimationFrame);

export class Run {
  program = null; // {text, typed, ...}, where `typed` says that the text holds the reader's code
  scene = null;
  frame = null;
  history = null;
  error = null;
  until = 0; // the epoch to stop at
  busy = false;
  #loaded = null; // the program that Python has now
  #questions = [];

  constructor(python, onChange) {
    Object.assign(this, { python, onChange });
  }

  get epoch() {
    return this.history ? this.history.loss.length - 1 : 0;
  }

  get ready() {
    return Boolean(this.program) && this.#loaded === this.program;
  }

  get running() {
    return this.until === Infinity;
  }

  /** Begin again with this program, or with none. A run that is under way stays so. */
  start(program) {
    Object.assign(this, { program, history: null, error: null });
    this.goTo(this.running && program ? Infinity : 0);
  }

  goTo(epoch) {
    this.until = epoch;
    this.#work();
  }

  /** Ask Python something else, between two epochs. */
  ask(job, argument) {
    return new Promise((resolve, reject) => {
      this.#questions.push(() => this.#call(job, argument).then(resolve, reject));
      this.#work();
    });
  }

  async #call(job, argument) {
    const seconds = PATIENCE[job] ?? (this.program?.typed ? PATIENCE.other : Infinity);
    try {
      return await this.python.call(job, argument, seconds);
    } catch (error) {
      if (error instanceof Crash) {
        // The program is seeded, so a new Python can train its way back to the same weights.
        this.#loaded = null;
        this.until = Math.max(this.until, this.epoch);
      }
      throw error;
    }
  }

  async #load(program) {
    const { scene, history, ...frame } = await this.#call("start", program.text);
    this.#loaded = program;
    if (program === this.program) Object.assign(this, { scene, history, frame });
  }

  async #train(program) {
    const epochs = this.running ? 1 : Math.min(this.until - this.epoch, 5);
    const [{ history, ...frame }] = await Promise.all([this.#call("train", epochs), nextFrame()]);
    if (program !== this.program) return;
    for (const name in history) this.history[name].push(...history[name]);
    this.frame = frame;
  }

  #nextTask() {
    const { program } = this;
    const usable = program && !this.error;
    if (usable && this.#loaded !== program) return () => this.#load(program);
    if (this.#questions.length) return this.#questions.shift();
    return usable && this.epoch < this.until && (() => this.#train(program));
  }

  async #work() {
    if (this.busy) return this.onChange();
    this.busy = true;
    for (let task; (task = this.#nextTask());) {
      const { program } = this;
      const done = task().catch((error) => {
        if (program === this.program) Object.assign(this, { error, until: 0 });
      });
      this.onChange(); // the page draws one frame while the worker computes the next
      await done;
    }
    this.busy = false;
    this.onChange();
  }
}
