import { scratchDir, startProcess } from './scratch.ts';
import { until } from './wait.ts';

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--remote-debugging-pipe',
  // Chromium refuses to start as root with its sandbox.
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

/** Opens a file in headless Chromium, and drives it through the DevTools protocol. */
export async function openPage(path, { width = 1400, height = 900 } = {}) {
  const browser = startProcess(
    process.env.CHROMIUM ?? 'chromium',
    [...FLAGS, `--user-data-dir=${scratchDir()}`],
    {
      stdio: ['ignore', 'pipe', 'pipe', 'pipe', 'pipe'],
    },
  );
  const [, , , commands, replies] = browser.child.stdio;
  const messages = [];
  let rest = '';
  commands.on('error', () => {});
  replies.setEncoding('utf8').on('data', (text) => {
    const parts = (rest + text).split('\0');
    rest = parts.pop();
    messages.push(...parts.map((part) => JSON.parse(part)));
  });

  let [lastId, sessionId] = [0, undefined];
  async function call(method, params = {}) {
    const id = ++lastId;
    commands.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    const { result, error } = await until(
      () => `Chromium to answer ${method}: ${browser.stderr}`,
      () => messages.find((message) => message.id === id),
    );
    if (error ?? result.exceptionDetails) throw new Error(JSON.stringify(error ?? result.exceptionDetails));
    return result;
  }
  const events = (name) => messages.filter(({ method }) => method === name).map(({ params }) => params);

  const { targetId } = await call('Target.createTarget', { url: 'about:blank' });
  ({ sessionId } = await call('Target.attachToTarget', { targetId, flatten: true }));
  for (const domain of ['Page', 'Network', 'Runtime']) await call(`${domain}.enable`);
  await call('Emulation.setDeviceMetricsOverride', { width, height, deviceScaleFactor: 1, mobile: false });
  await call('Page.navigate', { url: `file://${path}` });
  const evaluate = async (expression) =>
    (await call('Runtime.evaluate', { expression, returnByValue: true })).result.value;
  await until('the page', () =>
    evaluate('location.protocol === "file:" && document.readyState === "complete"'),
  );

  return {
    evaluate,
    click: (selector) => evaluate(`document.querySelector(${JSON.stringify(selector)}).click()`),
    async type(selector, text) {
      await evaluate(`document.querySelector(${JSON.stringify(selector)}).select()`);
      await call('Input.insertText', { text });
    },
    requests: () => events('Network.requestWillBeSent').map(({ request }) => request.url),
    errors: () => events('Runtime.exceptionThrown'),
    screenshot: async () => Buffer.from((await call('Page.captureScreenshot')).data, 'base64'),
    stop: () => browser.stop(),
  };
}
