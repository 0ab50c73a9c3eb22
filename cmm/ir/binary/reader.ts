/** Reads the binary form of a module, lazily: see Note [Binary IR format]. Invalid input throws `DiagnosticError`. */
import { createInputError, DiagnosticError } from '../../diagnostic';
import type { DataDefinition, Module, Proc, Sym } from '../ir';
import type { Type } from '../types';
import { verifyModule } from '../verify';
import { ByteReader } from './bytes';
import { DefinitionDecoder } from './decode';
import {
  type BinaryIrPlatform,
  computeAbiChecksum,
  computeChecksum,
  computeEnumerationChecksum,
  enumerations,
  FIRST_DEFINITION_CHUNK,
  FORMAT_VERSION,
  HEADER_BYTES,
  MAGIC,
  STRING_CHUNK,
  SYMBOL_CHUNK,
} from './format';

interface ChunkLocation {
  readonly start: number;
  readonly end: number;
  readonly checksum: number;
}

interface DecodedSymbolTable {
  readonly symbols: readonly Sym[];
  /** Indexed by symbol id: the index, among the procedures and then the data, of the symbol's definition. */
  readonly definitionIndices: readonly (number | undefined)[];
}

const REGENERATE_HINT = 'generate it again from its source';

/** The constructor reads only the header and the index. All results refer to the same `Sym` objects. */
export class BinaryModuleReader {
  readonly procCount: number;
  private readonly buffer: Buffer;
  private readonly word: Type;
  private readonly chunks: readonly ChunkLocation[];
  private strings: readonly string[] | undefined;
  private symbolTable: DecodedSymbolTable | undefined;

  /** `name` identifies the input in errors. `bytes` must not change while the reader is in use. */
  constructor(
    bytes: Uint8Array,
    private readonly name: string,
    private readonly platform: BinaryIrPlatform,
  ) {
    this.buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    this.word = platform.target.word;
    const indexLocation = this.readHeader();
    const index = this.openChunk(indexLocation, 'the index');
    this.checkCompatibility(index);
    this.procCount = index.readUnsigned();
    let { end } = indexLocation;
    this.chunks = index.readList(() => {
      const start = end;
      end += index.readUnsigned();
      return { start, end, checksum: index.readUint32() };
    });
    index.expectEnd();
    if (FIRST_DEFINITION_CHUNK + this.procCount > this.chunks.length)
      index.throwCorrupt(`${this.chunks.length} chunks cannot hold ${this.procCount} procedures`);
    if (end !== bytes.length)
      this.throwError(`is corrupt: it has ${bytes.length} bytes, but its index specifies ${end}`);
  }

  private throwError(predicate: string): never {
    throw new DiagnosticError(createInputError(`${this.name} ${predicate}`));
  }

  /** Returns the location of the index. */
  private readHeader(): ChunkLocation {
    const { buffer } = this;
    if (!buffer.subarray(0, MAGIC.length).equals(MAGIC)) this.throwError("is not in cmmc's binary IR format");
    if (buffer.length < HEADER_BYTES)
      this.throwError(`is corrupt: it ends in its header, after ${buffer.length} bytes`);
    const [version, length, checksum] = [0, 4, 8].map((offset) => buffer.readUInt32LE(MAGIC.length + offset));
    if (version !== FORMAT_VERSION)
      this.throwError(
        `has IR format version ${version}, but this cmmc reads version ${FORMAT_VERSION}; ${REGENERATE_HINT}`,
      );
    return { start: HEADER_BYTES, end: HEADER_BYTES + length, checksum };
  }

  private checkCompatibility(index: ByteReader): void {
    const { target, abi } = this.platform;
    if (index.readUint32() !== computeEnumerationChecksum())
      this.throwError(`was written by a cmmc with other IR operations or registers; ${REGENERATE_HINT}`);
    const targetName = index.readString();
    if (targetName !== target.name) this.throwError(`is IR for the target ${targetName}, not ${target.name}`);
    if (index.readUint32() !== computeAbiChecksum(abi))
      this.throwError(
        `is IR for another runtime, runtime version or profiling mode; select that one, or ${REGENERATE_HINT}`,
      );
  }

  private openChunk({ start, end, checksum }: ChunkLocation, description: string): ByteReader {
    const throwCorrupt = (reason: string): never => this.throwError(`is corrupt: in ${description}, ${reason}`);
    const bytes = this.buffer.subarray(start, end);
    if (computeChecksum(bytes) !== checksum) throwCorrupt('the checksum does not match the contents');
    return new ByteReader(bytes, throwCorrupt);
  }

  private readChunk<T>(chunkIndex: number, description: string, decode: (input: ByteReader) => T): T {
    const input = this.openChunk(this.chunks[chunkIndex], description);
    const result = decode(input);
    input.expectEnd();
    return result;
  }

  private getStrings(): readonly string[] {
    this.strings ??= this.readChunk(STRING_CHUNK, 'the string table', (input) =>
      input.readList(() => input.readString()),
    );
    return this.strings;
  }

  private decodeSymbolTable(input: ByteReader): DecodedSymbolTable {
    const definitionIndices: (number | undefined)[] = [];
    let name = '';
    const symbols = input.readList((id): Sym => {
      name = name.slice(0, input.readUnsigned()) + input.readString();
      const linkage = input.readElement(enumerations.linkage, 'linkage');
      const kind = input.readElement(enumerations.symbolKind, 'symbol kind');
      const [originIndex, definitionIndex] = [input.readOptionalIndex(), input.readOptionalIndex()];
      if (definitionIndex !== undefined)
        input.getElement(this.chunks, FIRST_DEFINITION_CHUNK + definitionIndex, 'chunk');
      definitionIndices.push(definitionIndex);
      if (originIndex === undefined) return { id, name, linkage, kind };
      return { id, name, linkage, kind, origin: input.getElement(this.getStrings(), originIndex, 'string') };
    });
    return { symbols, definitionIndices };
  }

  private getSymbolTable(): DecodedSymbolTable {
    this.symbolTable ??= this.readChunk(SYMBOL_CHUNK, 'the symbol table', (input) => this.decodeSymbolTable(input));
    return this.symbolTable;
  }

  private createDecoder(input: ByteReader): DefinitionDecoder {
    return new DefinitionDecoder(input, this.getSymbols(), this.getStrings(), this.word);
  }

  private readProcAt(index: number): Proc {
    return this.readChunk(FIRST_DEFINITION_CHUNK + index, `procedure ${index}`, (input) =>
      this.createDecoder(input).readProc(),
    );
  }

  private readDataAt(index: number): DataDefinition {
    return this.readChunk(FIRST_DEFINITION_CHUNK + this.procCount + index, `data definition ${index}`, (input) =>
      this.createDecoder(input).readData(),
    );
  }

  /** Decodes the symbol table on the first call, and no definition. */
  getSymbols(): readonly Sym[] {
    return this.getSymbolTable().symbols;
  }

  /** Decodes the procedure that has `symbol` as its entry or as a return point, if there is one. It is not verified. */
  readProc({ id }: Sym): Proc | undefined {
    const index = this.getSymbolTable().definitionIndices[id];
    return index !== undefined && index < this.procCount ? this.readProcAt(index) : undefined;
  }

  /** Decodes the data definition of `symbol`, if there is one. It is not verified. */
  readData({ id }: Sym): DataDefinition | undefined {
    const index = this.getSymbolTable().definitionIndices[id];
    return index !== undefined && index >= this.procCount ? this.readDataAt(index - this.procCount) : undefined;
  }

  /** Decodes and verifies the entire module. */
  readModule(): Module {
    const dataCount = this.chunks.length - FIRST_DEFINITION_CHUNK - this.procCount;
    const module = {
      symbols: this.getSymbols(),
      procs: Array.from({ length: this.procCount }, (_, index) => this.readProcAt(index)),
      data: Array.from({ length: dataCount }, (_, index) => this.readDataAt(index)),
    };
    const [violation] = verifyModule(module, this.platform.target, this.platform.abi);
    if (violation !== undefined) this.throwError(`is corrupt: ${violation.message}`);
    return module;
  }
}
