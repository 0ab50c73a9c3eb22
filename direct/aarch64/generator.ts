import type { Sym } from '../../cmm/ir/ir';
import type { CodegenOptions } from '../../cmm/options';
import { operationSelectors } from './operations';
import { primitiveSelectors } from './primitives';
import { Aarch64Selector } from './selector';

export const createAarch64Generator = (symbols: readonly Sym[], options: CodegenOptions): Aarch64Selector =>
  new Aarch64Selector(symbols, options, { operations: operationSelectors, primitives: primitiveSelectors });
