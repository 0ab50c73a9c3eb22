/** Limits the total size of a module's static data. */
import type { DataDefinition } from '../../ir/ir';
import { getSectionClass } from '../../ir/sections';
import { getStaticItemsSize } from '../../ir/traverse';
import type { SourcePosition } from '../syntax/ast';
import { limits } from '../syntax/limits';
import type { DiagnosticReporter } from './reporter';

/** Returns a function to call after each declaration that adds to `data`. It reports the first that exceeds a limit. */
export function createDataSizeCheck(
  data: readonly DataDefinition[],
  report: DiagnosticReporter,
): (position: SourcePosition) => void {
  const totals = [
    { description: 'static data', limit: limits.moduleDataBytes, countsZeroed: true, byteCount: 0 },
    { description: 'initialised data', limit: limits.moduleInitialisedBytes, countsZeroed: false, byteCount: 0 },
  ];
  let checkedCount = 0;
  let hasReported = false;
  return (position) => {
    for (; checkedCount < data.length && !hasReported; checkedCount++) {
      const { symbol, section, align, items } = data[checkedCount];
      const size = getStaticItemsSize(items);
      // Such a datum has its own error.
      if (size > limits.dataBytes) continue;
      for (const total of totals) {
        if (!total.countsZeroed && getSectionClass(section) === 'zeroed') continue;
        total.byteCount = Math.ceil(total.byteCount / align) * align + size;
        if (total.byteCount <= total.limit || hasReported) continue;
        hasReported = true;
        report.error(
          position,
          `with \`${symbol.name}\` this module has ${total.byteCount} bytes of ${total.description}; the limit is ` +
            `${total.limit} (${Math.round(total.limit / 1e9)} GB)`,
        );
      }
    }
  };
}
