import type { Sym } from '../../cmm/ir/ir';
import type { CodegenOptions } from '../../cmm/options';
import { operationSelectors } from './operations';
import { primitiveSelectors } from './primitives';
import { X86Selector } from './selector';

export const createX86Generator = (symbols: readonly Sym[], options: CodegenOptions): X86Selector =>
  new X86Selector(symbols, options, { operations: operationSelectors, primitives: primitiveSelectors });
