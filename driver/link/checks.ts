/** Finds the errors that link without a diagnostic and then crash. */
import { createInputError, type Diagnostic } from '../../cmm/diagnostic';
import { MAIN_SYMBOL } from '../../rts/abi';
import { definesSymbol, type ElfFile } from './elf-symbols';
import { type InputFile, usesRuntime } from './inputs';

/** The symbols that the runtime imports from the program, and those that the C library cannot define. */
const isExemptName = (name: string): boolean =>
  name === MAIN_SYMBOL || name === 'main' || !/^\w+$/.test(name) || /_(info|closure)$/.test(name);

/** The C compiler's options that make the linker report each use of a symbol that the program's objects define. */
export const getTraceOptions = (inputs: readonly InputFile[]): string[] =>
  inputs
    .flatMap(({ kind, symbols }) => (kind === 'object' ? symbols : []))
    .flatMap(({ name, isDefined }) => (isDefined && !isExemptName(name) ? `-Wl,--trace-symbol=${name}` : []));

/** A line of output from `--trace-symbol`, in the format that GNU ld, gold, lld and mold share. */
const TRACE_LINE = /^(.*): (reference to|(?:\w+ )?definition of) (\w+)$/;

export const isTraceLine = (line: string): boolean => TRACE_LINE.test(line);

/** The runtime, or a C library that is linked statically. */
const isSupportFile = (file: string): boolean => /\/(runtime|startup|libc|libm[-.\d]*)\.a\(/.test(file);

/** The program's definitions that replace a symbol of the C library which the runtime needs. */
export function findCapturedSymbols(traceLines: readonly string[]): Diagnostic[] {
  const names = traceLines.flatMap((line) => {
    const match = TRACE_LINE.exec(line);
    return match !== null && match[2] === 'reference to' && isSupportFile(match[1]) ? match[3] : [];
  });
  return [...new Set(names)].map((name) =>
    createInputError(
      `the program defines \`${name}\`, but the runtime needs the C library's \`${name}\`: choose another name`,
    ),
  );
}

/**
 * The first info table or closure of a library to which `executable` gives the address of a copy or of a PLT stub.
 * Neither has the table or the identity of the original. Some linkers reject this themselves.
 */
export function findCopiedSymbol(executable: ElfFile, inputs: readonly InputFile[]): Diagnostic[] {
  for (const { name, value } of executable.symbols) {
    if (value === 0 || !/^stg_|_(info|closure)$/.test(name)) continue;
    const definers = inputs.filter((file) => definesSymbol(file, name));
    if (definers.length > 0 && definers.every(usesRuntime))
      return [
        createInputError(`\`${name}\` comes from the shared library ${definers[0].path}: compile and link with -fPIC`),
      ];
  }
  return [];
}
