import { scratchDir, scratchFile, startProcess } from './scratch.ts';

/** Runs a program to its end with a home of its own, and returns what it printed. It throws if the program fails. */
export async function runTool(command, args, env = {}) {
  const tool = startProcess(command, args, { env: { PATH: process.env.PATH, HOME: scratchDir(), ...env } });
  if ((await tool.exited) !== 0)
    throw new Error(`${command} ${args.join(' ')}:\n${tool.stdout}${tool.stderr}`);
  return tool.stdout;
}

export const valuesFile = (values) => `--values=${scratchFile(JSON.stringify(values))}`;

export const helm = (cluster, namespace, ...args) =>
  runTool('helm', [...args, `--namespace=${namespace.name}`, `--kubeconfig=${cluster.kubeconfig()}`]);
