import { vi } from 'vitest';

/** vitest's fake timers, and an uptime that follows them. */
export function useFakeClock() {
  vi.useFakeTimers();
  vi.spyOn(process, 'uptime').mockImplementation(() => performance.now() / 1000);
}
