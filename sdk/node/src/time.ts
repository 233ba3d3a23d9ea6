/** Milliseconds of a clock that never steps. */
export const now = (): number => performance.now();

/** Calls back after a span of any length, where setTimeout would take one of over 24 days for none. Returns what cancels it. */
export function after(ms: number, callback: () => void): () => void {
  const timer = ms < 2 ** 31 ? setTimeout(callback, Math.max(ms, 0)) : undefined;
  return () => clearTimeout(timer);
}

/** Calls back once the signal is aborted, which may be at once. Returns what cancels that. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  else signal?.addEventListener("abort", callback, { once: true });
  return () => signal?.removeEventListener("abort", callback);
}

/** Ends early, and with no error, if the signal is aborted. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let cancels: (() => void)[] = [];
  await new Promise<void>((resolve) => (cancels = [after(ms, resolve), onAbort(signal, resolve)]));
  for (const cancel of cancels) cancel();
}
