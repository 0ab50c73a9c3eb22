import { fuzzReaders, objectReader } from './mutation';
import { FuzzStatistics } from './runner';

test('a mutated object or archive is rejected with a diagnostic, or survives a round trip', async () => {
  const statistics = new FuzzStatistics();
  await fuzzReaders({ seed: 1, count: 1500, shrinkMs: 0 }, statistics, [objectReader]);
  expect(statistics.findings.map(({ summary }) => summary)).toEqual([]);
  expect(statistics.counts.get('object reader accepted')).toBeGreaterThan(200);
  expect(statistics.counts.get('object reader rejected')).toBeGreaterThan(200);
});
