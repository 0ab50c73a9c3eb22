import { createInputError, DiagnosticError } from '../cmm/diagnostic';

/** The contents of a file or of an archive member. */
export interface BinaryInput {
  /** Identifies the input in error messages. */
  readonly name: string;
  readonly bytes: Uint8Array;
}

export function throwMalformedInput({ name }: BinaryInput, reason: string): never {
  throw new DiagnosticError(createInputError(`${name} is truncated or malformed: ${reason}`));
}

/** For a well-formed input that uses a feature which the reader does not implement. */
export function throwUnsupportedInput({ name }: BinaryInput, reason: string): never {
  throw new DiagnosticError(createInputError(`cannot read ${name}: ${reason}`));
}

/** Returns a view of `size` bytes at `offset`. `description` names them if they lie outside `input`. */
export function sliceInput(input: BinaryInput, offset: number, size: number, description: string): Buffer {
  const { bytes } = input;
  if (offset + size > bytes.length) {
    const range = `${size} bytes at offset ${offset}`;
    throwMalformedInput(input, `${description} (${range}) exceeds the file size of ${bytes.length} bytes`);
  }
  return Buffer.from(bytes.buffer, bytes.byteOffset + offset, size);
}

/** Returns the NUL-terminated UTF-8 string at `offset` of `table`, or undefined if it does not end inside `table`. */
export function readCString(table: Buffer, offset: number): string | undefined {
  const end = table.indexOf(0, offset);
  return end < 0 ? undefined : table.toString('utf8', offset, end);
}
