/**
 * cmmc as a library: build or parse a module of Cmm, then check, compile and link it. Nothing here prints or exits.
 *
 * @packageDocumentation
 */
export { type Diagnostic, type Note, renderDiagnostic as formatDiagnostic, type Span } from '../cmm/diagnostic';
export {
  type Allocation,
  type Arm,
  type CodeBuilder,
  type ForeignOptions,
  type Label,
  type Local,
  type Parameter,
  type Results,
  selectorThunk,
} from './code-builder';
export {
  binary,
  cString,
  type Expression,
  entryOf,
  float,
  type Global,
  int,
  load,
  type Operand,
  type Operator,
  operation,
  register,
  type ScalarType,
  symbol,
  type TypeName,
  unary,
} from './expressions';
export {
  type DataItem,
  type DeclarationOptions,
  type Linkage,
  ModuleBuilder,
  type ProcedureOptions,
  type Program,
  type ShapeOptions,
} from './module-builder';
export * from './stages';
