import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import { isatty } from 'node:tty';
import { codeOf } from '../../util/errors.ts';
import { formatDuration } from '../../util/text.ts';
import { bearer, type Identity } from '../endpoint.ts';
import { CredentialsError } from '../failure.ts';
import type { ExecConfig } from './kubeconfig-file.ts';

export const PLUGIN_TIMEOUT_MS = 30_000;
/** On a terminal, a person may have to sign in first. */
const SIGN_IN_TIMEOUT_MS = 10 * 60_000;
const MAX_OUTPUT_LENGTH = 2 ** 20;

interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

/**
 * Runs a kubeconfig's credential plugin. client-node's runner has no timeout, sets no
 * KUBERNETES_EXEC_INFO, starts a process for each concurrent caller and keeps a rejected token.
 */
export class ExecPlugin {
  readonly #config: ExecConfig;
  readonly #clusterInfo: () => object;
  readonly #command: string;
  #cached: { identity: Identity; expiresAt: number } | undefined;
  #running: Promise<Identity> | undefined;

  constructor(config: ExecConfig, directory: string, clusterInfo: () => object) {
    if (!config.command) throw new CredentialsError('the exec entry of the kubeconfig has no command');
    this.#config = config;
    this.#clusterInfo = clusterInfo;
    this.#command = config.command.includes('/') ? resolve(directory, config.command) : config.command;
  }

  async identify(rejected: boolean): Promise<Identity> {
    if (rejected) this.#cached = undefined;
    if (this.#cached && Date.now() < this.#cached.expiresAt) return this.#cached.identity;
    this.#running ??= this.#refresh().finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  async #refresh(): Promise<Identity> {
    const status = parseStatus(await this.#run());
    if (!status?.token && !status?.clientCertificateData) throw this.#failure('printed no ExecCredential');
    const identity = {
      headers: status.token ? bearer(status.token) : {},
      cert: status.clientCertificateData,
      key: status.clientKeyData,
    };
    this.#cached = {
      identity,
      expiresAt: Date.parse(status.expirationTimestamp ?? '') || Number.POSITIVE_INFINITY,
    };
    return identity;
  }

  async #run(): Promise<string> {
    const { apiVersion, args, env, installHint, interactiveMode, provideClusterInfo } = this.#config;
    if (interactiveMode === 'Always' && !isatty(0))
      throw this.#failure('has interactiveMode Always, and standard input is not a terminal');
    const interactive = interactiveMode !== 'Never' && isatty(0);
    const info = {
      apiVersion: apiVersion || 'client.authentication.k8s.io/v1',
      kind: 'ExecCredential',
      spec: { interactive, cluster: provideClusterInfo ? this.#clusterInfo() : undefined },
    };
    const timeoutMs = isatty(0) || isatty(2) ? SIGN_IN_TIMEOUT_MS : PLUGIN_TIMEOUT_MS;
    const child = spawn(this.#command, args, {
      env: {
        ...process.env,
        ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify(info),
      },
      // Standard error is where a plugin asks its user to sign in.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });

    // Neither its arguments nor its output are ever quoted: both can hold secrets.
    const { promise, resolve: done, reject } = Promise.withResolvers<string>();
    const fail = (problem: string) => reject(this.#failure(problem));
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      output += chunk;
      if (output.length > MAX_OUTPUT_LENGTH) fail('printed more than 1 MiB');
    });
    child.on('error', (error) =>
      fail(
        codeOf(error) === 'ENOENT'
          ? `was not found. ${installHint || 'Install it'}`
          : `cannot be run (${codeOf(error)})`,
      ),
    );
    child.on('close', (code, signal) =>
      code === 0 ? done(output) : fail(`failed (${code ?? signal}); its own message is on standard error`),
    );
    const deadline = setTimeout(fail, timeoutMs, `did not finish in ${formatDuration(timeoutMs)}`);
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    return promise.finally(() => {
      clearTimeout(deadline);
      process.off('exit', kill);
      kill();
      child.stdout.destroy();
    });
  }

  #failure(problem: string): CredentialsError {
    return new CredentialsError(`the credential plugin ${this.#config.command} ${problem}`);
  }
}

function parseStatus(output: string): ExecStatus | undefined {
  try {
    return JSON.parse(output).status;
  } catch {
    return undefined;
  }
}
