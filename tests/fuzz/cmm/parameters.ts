/** The generator parameters of a program. Each seed is expanded into code, and all parameters yield a valid program. */
import fc from 'fast-check';

export interface NodeParameters {
  readonly seed: number;
  /** How deep its expressions may nest. */
  readonly depth: number;
}

export interface BlockParameters {
  readonly body: readonly NodeParameters[];
  readonly terminator: NodeParameters;
}

export interface ProcedureParameters {
  readonly seed: number;
  readonly params: readonly number[];
  readonly locals: readonly number[];
  readonly blocks: readonly BlockParameters[];
}

export interface ProgramParameters {
  readonly seed: number;
  readonly procedures: readonly ProcedureParameters[];
}

const seed = fc.noShrink(fc.noBias(fc.integer()));
export const nodeArbitrary: fc.Arbitrary<NodeParameters> = fc.record({ seed, depth: fc.nat(3) });
const createArrayArbitrary = <T>(item: fc.Arbitrary<T>, minLength: number, maxLength: number): fc.Arbitrary<T[]> =>
  fc.array(item, { minLength, maxLength, size: 'max' });

function createProgramArbitrary(
  size: Record<'procedures' | 'blocks' | 'statements' | 'variables', number>,
): fc.Arbitrary<ProgramParameters> {
  const block = fc.record({ body: createArrayArbitrary(nodeArbitrary, 0, size.statements), terminator: nodeArbitrary });
  const variables = createArrayArbitrary(seed, 0, size.variables);
  const procedure = fc.record({
    seed,
    params: variables,
    locals: variables,
    blocks: createArrayArbitrary(block, 1, size.blocks),
  });
  return fc.record({ seed, procedures: createArrayArbitrary(procedure, 1, size.procedures) });
}

/** Most programs are small, because they are cheap. The others have high register pressure or complex control flow. */
export const programArbitrary: fc.Arbitrary<ProgramParameters> = fc.noBias(
  fc.oneof(
    { weight: 12, arbitrary: createProgramArbitrary({ procedures: 2, blocks: 3, statements: 4, variables: 3 }) },
    { weight: 1, arbitrary: createProgramArbitrary({ procedures: 3, blocks: 3, statements: 6, variables: 24 }) },
    { weight: 2, arbitrary: createProgramArbitrary({ procedures: 2, blocks: 10, statements: 3, variables: 6 }) },
  ),
);
