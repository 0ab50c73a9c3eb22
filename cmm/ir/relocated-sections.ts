/** Keeps position-independent code free of text relocations. */
import { createInputError, DiagnosticError } from '../diagnostic';
import type { DataDefinition } from './ir';
import { getSectionClass, hasAddressItem } from './sections';

/**
 * The named constant sections that hold an address. In position-independent code the dynamic linker writes it, so the
 * entire section is emitted as writable. Throws `DiagnosticError` for an executable section, which must stay read-only.
 */
export function findRelocatedSections(data: readonly DataDefinition[], pic: boolean): ReadonlySet<string> {
  const names = new Set<string>();
  for (const { symbol, section, items } of pic ? data : []) {
    if (typeof section === 'string' || !hasAddressItem(items)) continue;
    const sectionClass = getSectionClass(section);
    if (sectionClass === 'constant') names.add(section.named);
    if (sectionClass !== 'executable') continue;
    const cause = `\`${symbol.name}\` holds an address in the executable section "${section.named}"`;
    throw new DiagnosticError(
      createInputError(`${cause}, which needs a text relocation under -fPIC: use "relrodata" or a relative offset`),
    );
  }
  return names;
}
