import type { GhcSeries } from './descriptor';
import { ghc90Series } from './ghc-9.0';

export const supportedSeries: readonly GhcSeries[] = [ghc90Series];

/** The series that accepts the release `version`. A development snapshot such as `9.0.2.20211225` has none. */
export function findGhcSeries(version: string): GhcSeries | undefined {
  const [, name, patchLevel] = /^(\d+\.\d+)\.(\d+)$/.exec(version) ?? [];
  return supportedSeries.find((series) => series.name === name && Number(patchLevel) >= series.minPatchLevel);
}
