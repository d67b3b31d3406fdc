const OLDEST_NODE = '24.1';
const [major, minor] = process.versions.node.split('.');

// This file stays tiny, and loads the rest only after the check, so that an old Node can parse it.
if (Number(major) < 24 || (Number(major) === 24 && Number(minor) < 1)) {
  console.error(`pod_nanny needs Node ${OLDEST_NODE} or later, and this is Node ${process.versions.node}`);
  process.exit(1);
}

// Installed first: as PID 1, a process without a handler ignores these signals.
const stopping = new AbortController();
for (const signal of ['SIGTERM', 'SIGINT'])
  process.on(signal, () => stopping.abort(new Error('the nanny is stopping')));

const { execute } = await import('./cli/execute.ts');
const status = await execute(process.argv.slice(2), stopping.signal);
// Leaves no wait for sockets and timers, but lets what was printed reach a pipe.
process.stdout.write('', () => process.exit(status));

export {};
