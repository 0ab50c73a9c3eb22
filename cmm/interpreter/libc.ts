/** The part of the C library that interpreted programs can call. */
import { fromFloat, toFloat } from '../ir/floats';
import type { Literal } from '../ir/ir';
import { evaluateOperation, getLibmName, type Primitive, primitives } from '../ir/operations';
import { bits8, bits32, bits64, float32, float64, type Type } from '../ir/types';
import { executePrimitive } from './effects';
import { formatAddress, type InterpreterMemory } from './memory';
import { decodeLatin1, formatPrintf } from './printf';
import { InterpreterTrap, ProgramExit } from './termination';

export interface CFunction {
  readonly parameters: readonly Type[];
  readonly variadic?: boolean;
  readonly result: Type | undefined;
  readonly run: (values: readonly bigint[], args: readonly Literal[]) => bigint | number | undefined;
}

const HEAP_BLOCK = 'a block from malloc';
const MAX_ALLOCATION_BYTES = 2 ** 30;
/** The fill byte of uninitialised memory. Zeros would hide reads of uninitialised values. */
export const POISON_BYTE = 0xa5;

function createLibmFunctions(memory: InterpreterMemory, type: Type): [string, CFunction][] {
  const defineEntry = (name: string, arity: number, run: CFunction['run']): [string, CFunction] => [
    getLibmName(name as Primitive, type),
    { parameters: new Array(arity).fill(type), result: type, run },
  ];
  const defineNumericFunction = (name: string, f: (...args: number[]) => number): [string, CFunction] =>
    defineEntry(name, f.length, (values) => fromFloat(f(...values.map((value) => toFloat(value, type))), type));
  return [
    ...(Object.keys(primitives) as Primitive[])
      .filter((op) => primitives[op].operand === 'float')
      .map((op) =>
        defineEntry(op, primitives[op].args.length, (values) => executePrimitive({ op, type }, values, memory)[0]),
      ),
    defineEntry('fma', 3, (values) => evaluateOperation('fmadd', values, type, type)),
    ...[Math.sqrt, Math.floor, Math.ceil, Math.trunc, Math.atan2].map((f) => defineNumericFunction(f.name, f)),
    defineNumericFunction('fabs', Math.abs),
    defineNumericFunction('fmod', (a, b) => a % b),
  ];
}

/** `write` receives the standard output, in Latin-1. */
export function createLibcFunctions(
  memory: InterpreterMemory,
  word: Type,
  write: (text: string) => void,
): Map<string, CFunction> {
  const toAddress = (value: bigint): number => memory.toAddress(value);
  const defineFunction = (result: Type | undefined, parameters: Type[], run: CFunction['run']): CFunction => ({
    parameters,
    result,
    run,
  });
  const writeText = (text: string): number => {
    write(text);
    return text.length;
  };
  const allocate = (size: number, byte: number): number => {
    if (size > MAX_ALLOCATION_BYTES) return 0;
    const { start, bytes } = memory.allocate(HEAP_BLOCK, size, 2 * word.bytes);
    bytes.fill(byte);
    return start;
  };
  const release = (pointer: bigint): Uint8Array => {
    if (pointer === 0n) return new Uint8Array();
    const region = memory.findNearestRegion(toAddress(pointer));
    if (region?.name !== HEAP_BLOCK || region.start !== toAddress(pointer) || region.access === 'freed')
      throw new InterpreterTrap(`free of ${formatAddress(toAddress(pointer))}, which is not a live block from malloc`);
    region.access = 'freed';
    return region.bytes;
  };
  const defineCopyFunction = (method: 'copy' | 'move'): CFunction =>
    defineFunction(word, [word, word, word], ([to, from, size]) => {
      memory[method](toAddress(to), toAddress(from), toAddress(size));
      return to;
    });
  const defineAbsFunction = (type: Type): CFunction =>
    defineFunction(type, [type], (values) => evaluateOperation('abs', values, type, type));

  return new Map([
    ...createLibmFunctions(memory, float32),
    ...createLibmFunctions(memory, float64),
    ...Object.entries({
      putchar: defineFunction(bits32, [bits32], ([code]) => {
        write(String.fromCharCode(Number(code & 0xffn)));
        return code & 0xffn;
      }),
      puts: defineFunction(bits32, [word], ([text]) =>
        writeText(`${decodeLatin1(memory.readCString(toAddress(text)))}\n`),
      ),
      printf: {
        ...defineFunction(bits32, [word], (_, args) => writeText(formatPrintf(memory, word, args))),
        variadic: true,
      },
      snprintf: {
        ...defineFunction(bits32, [word, word, word], ([buffer, capacity], args) => {
          const text = formatPrintf(memory, word, args.slice(2));
          const stored = capacity === 0n ? '' : `${text.slice(0, toAddress(capacity) - 1)}\0`;
          for (let index = 0; index < stored.length; index++)
            memory.store(toAddress(buffer) + index, bits8, BigInt(stored.charCodeAt(index)));
          return text.length;
        }),
        variadic: true,
      },
      fflush: defineFunction(bits32, [word], () => 0),
      exit: defineFunction(undefined, [bits32], ([status]) => {
        throw new ProgramExit(status);
      }),
      abort: defineFunction(undefined, [], () => {
        throw new InterpreterTrap('the program called abort');
      }),
      malloc: defineFunction(word, [word], ([size]) => allocate(toAddress(size), POISON_BYTE)),
      calloc: defineFunction(word, [word, word], ([count, size]) => allocate(toAddress(count) * toAddress(size), 0)),
      realloc: defineFunction(word, [word, word], ([pointer, size]) => {
        const start = allocate(toAddress(size), POISON_BYTE);
        if (start !== 0)
          memory.getView(start, toAddress(size), 'write').set(release(pointer).subarray(0, toAddress(size)));
        return start;
      }),
      free: defineFunction(undefined, [word], ([pointer]) => void release(pointer)),
      memcpy: defineCopyFunction('copy'),
      memmove: defineCopyFunction('move'),
      memset: defineFunction(word, [word, bits32, word], ([to, byte, size]) => {
        memory.fill(toAddress(to), byte, toAddress(size));
        return to;
      }),
      memcmp: defineFunction(bits32, [word, word, word], ([a, b, size]) =>
        memory.compare(toAddress(a), toAddress(b), toAddress(size)),
      ),
      strlen: defineFunction(word, [word], ([text]) => memory.readCString(toAddress(text)).length),
      strcmp: defineFunction(bits32, [word, word], ([a, b]) =>
        Buffer.compare(memory.readCString(toAddress(a)), memory.readCString(toAddress(b))),
      ),
      abs: defineAbsFunction(bits32),
      labs: defineAbsFunction(word),
      llabs: defineAbsFunction(bits64),
    }),
  ]);
}

/** Calls a C function, after checking that the call agrees with its prototype where calling conventions require it. */
export function callCFunction(
  name: string,
  callee: CFunction,
  args: readonly Literal[],
  expectedResult: Type | undefined,
): bigint {
  const { parameters, variadic, result, run } = callee;
  if (variadic ? args.length < parameters.length : args.length !== parameters.length)
    throw new InterpreterTrap(`\`${name}\` takes ${parameters.length} arguments, but the call passes ${args.length}`);
  // An integer may be wider than its receiver expects, which then reads the low bits of the register.
  const isCompatible = (actual: Type, expected: Type): boolean =>
    actual === expected || (!actual.float && !expected.float && actual.lanes === 1 && actual.bits > expected.bits);
  const values = parameters.map((type, index) => {
    if (!isCompatible(args[index].type, type))
      throw new InterpreterTrap(
        `argument ${index + 1} of \`${name}\` is ${type.name}, but the call passes ${args[index].type.name}`,
      );
    return BigInt.asIntN(type.bits, args[index].value);
  });
  if (expectedResult !== undefined && (result === undefined || !isCompatible(result, expectedResult)))
    throw new InterpreterTrap(
      `\`${name}\` returns ${result?.name ?? 'nothing'}, but its result is read as ${expectedResult.name}`,
    );
  return BigInt(run(values, args) ?? 0);
}
