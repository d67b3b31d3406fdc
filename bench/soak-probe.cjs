// Loaded into the nanny by the soak. On SIGUSR2 it reports what the process holds after a full collection.
const { getEventListeners } = require('node:events');
const { writeFileSync, renameSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');

const signals = new Set();
const seen = new WeakSet();
const gone = new FinalizationRegistry((reference) => signals.delete(reference));
const { addEventListener } = EventTarget.prototype;
AbortSignal.prototype.addEventListener = function (...args) {
  if (!seen.has(this)) {
    const reference = new WeakRef(this);
    seen.add(this);
    signals.add(reference);
    gone.register(this, reference);
  }
  return addEventListener.apply(this, args);
};

/** Requests that are under way have handles too, so the fewest in half a second is what counts. */
async function fewestHandles() {
  let fewest = Number.POSITIVE_INFINITY;
  for (let sample = 0; sample < 50; sample++) {
    await sleep(10);
    fewest = Math.min(fewest, process.getActiveResourcesInfo().length);
  }
  return fewest;
}

process.on('SIGUSR2', async () => {
  const handles = await fewestHandles();
  if (!globalThis.gc) {
    require('node:v8').setFlagsFromString('--expose-gc');
    globalThis.gc = require('node:vm').runInNewContext('gc');
  }
  globalThis.gc();
  const live = [...signals].flatMap((reference) => reference.deref() ?? []);
  const report = {
    listeners: [
      ...live.map((signal) => getEventListeners(signal, 'abort').length),
      ...process.eventNames().map((name) => process.listenerCount(name)),
    ].reduce((a, b) => a + b),
    handles,
    heapMiB: process.memoryUsage().heapUsed / 2 ** 20,
  };
  writeFileSync(`${process.env.SOAK_REPORT}.part`, JSON.stringify(report));
  renameSync(`${process.env.SOAK_REPORT}.part`, process.env.SOAK_REPORT);
});
