// The executable starts V8 set up for one target in very little memory. scripts/runtime.js has the reasons.

function setFlags(flags: string): void {
  // Loading this module takes memory too.
  process.getBuiltinModule('node:v8').setFlagsFromString(flags);
}

/** With hundreds of targets, code runs hot enough to repay the simplest compiler. */
export const tuneForManyTargets = (): void => setFlags('--sparkplug');

export const tuneForArithmetic = (): void =>
  setFlags('--sparkplug --maglev --turbofan --no-optimize-for-size');
