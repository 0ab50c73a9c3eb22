/** The note sections that tell the linker about the security properties of the code. */
import type { Assembler } from './assembler';
import { NON_ALLOCATED_SECTION, NOTE_SECTION } from './sections';

const NT_GNU_PROPERTY_TYPE_0 = 5;

export function emitHardenedNote(out: Assembler): void {
  const [property, value] = out.format.hardenedProperty;
  out.openSection('.note.gnu.property', NOTE_SECTION, 8);
  for (const word of [4, 16, NT_GNU_PROPERTY_TYPE_0]) out.emitInt32(word);
  out.emitString('GNU');
  for (const word of [property, 4, value, 0]) out.emitInt32(word);
  out.closeSection();
}

/** Without this empty section, linkers make the stack executable. */
export function emitStackNote(out: Assembler): void {
  out.openSection('.note.GNU-stack', NON_ALLOCATED_SECTION, 1);
}
