/** The operations that every machine selects in the same way, by rewriting them in terms of others. */
import type { Apply, Expr } from '../../cmm/ir/ir';
import type { Operation } from '../../cmm/ir/operations';
import { NONE } from '../assembler';
import { emitLibraryCall } from '../calls';
import type { CodeGenerator, OperationSelector } from '../generator';
import { UnsupportedProcError, USES_VECTORS_REASON } from '../machine';
import { buildBinary, buildUnary, extendToWord, getExactLog2, truncateWord } from './integers';

type Selector = OperationSelector<CodeGenerator>;

export const createRewriteSelector =
  (rewrite: (generator: CodeGenerator, expr: Apply) => Expr): Selector =>
  (generator, expr, hint) =>
    generator.evaluateExpr(rewrite(generator, expr), hint);

/** Expands narrow operands. `select` handles 64-bit operands only. */
export const createMultiplyHighSelector =
  <G extends CodeGenerator>(select: OperationSelector<G>): OperationSelector<G> =>
  (generator, expr, hint) => {
    if (expr.type.bits === 64) return select(generator, expr, hint);
    const [a, b] = expr.args.map((arg) => extendToWord(arg, expr.op === 'mulhi'));
    return generator.evaluateExpr(buildBinary('shrl', buildBinary('mul', a, b), expr.type.bits), hint);
  };

/** Turns a multiplication by a power of two into a shift, and puts any other constant second. */
export const createMultiplySelector =
  <G extends CodeGenerator>(select: OperationSelector<G>): OperationSelector<G> =>
  (generator, expr, hint) => {
    const [a, b] = expr.args;
    if (a.kind === 'literal' && b.kind !== 'literal') return generator.evaluateExpr(buildBinary('mul', b, a), hint);
    const exponent = b.kind === 'literal' ? getExactLog2(b.value) : undefined;
    return exponent === undefined
      ? select(generator, expr, hint)
      : generator.evaluateExpr(buildBinary('shl', a, exponent), hint);
  };

/** Tests whether the signed product with halves `high` and `low` overflows the type of `low`. */
export const buildProductOverflowTest = (high: Expr, low: Expr): Expr =>
  truncateWord(low.type, buildBinary('ne', high, buildBinary('shra', low, low.type.bits - 1)));

/** For targets without an FMA instruction. Like that instruction, the C library rounds once. */
export const selectFmaLibraryCall: Selector = (generator, { op, type, args: [a, b, c] }) => {
  const factor = op === 'fnmadd' || op === 'fnmsub' ? buildUnary('fneg', a) : a;
  const addend = op === 'fmsub' || op === 'fnmsub' ? buildUnary('fneg', c) : c;
  return emitLibraryCall(generator, type.bits === 32 ? 'fmaf' : 'fma', [factor, b, addend], type)[0];
};

const rejectVectorOperation: Selector = () => {
  throw new UnsupportedProcError(USES_VECTORS_REASON);
};

const selectComparison: Selector = (generator, expr, hint) =>
  generator.materialiseCondition(generator.emitCondition(expr), hint);

export const sharedOperationSelectors = {
  eq: selectComparison,
  ne: selectComparison,
  lt: selectComparison,
  le: selectComparison,
  gt: selectComparison,
  ge: selectComparison,
  ltu: selectComparison,
  leu: selectComparison,
  gtu: selectComparison,
  geu: selectComparison,
  feq: selectComparison,
  fne: selectComparison,
  flt: selectComparison,
  fle: selectComparison,
  fgt: selectComparison,
  fge: selectComparison,

  lobits: (generator, { args }, hint) => generator.evaluateExpr(args[0], hint),
  bitcast: (generator, { type, args: [a] }, hint) => {
    if (a.type.float === type.float) return generator.evaluateExpr(a, hint);
    const from = generator.evaluateToRegister(a, NONE);
    const to = generator.allocator.allocateResultRegister(hint, type.float, NONE, NONE);
    generator.emitMove(to, from);
    return generator.allocator.defineResult(to);
  },
  abs: createRewriteSelector((generator, { args }) => {
    const a = generator.evaluateOnce(args[0], 2);
    return buildBinary('max', buildUnary('neg', a), a);
  }),
  mulmayoflo: createRewriteSelector((generator, { args }) => {
    const [a, b] = args.map((arg) => generator.evaluateOnce(arg, 2));
    return buildProductOverflowTest(buildBinary('mulhi', a, b), buildBinary('mul', a, b));
  }),
  mulmayoflou: createRewriteSelector((_, { type, args: [a, b] }) =>
    truncateWord(type, buildBinary('ne', buildBinary('mulhiu', a, b), 0)),
  ),
  aligned: (generator, { args }, hint) => {
    const value = generator.evaluateOnce(args[0], 2);
    const alignedLabel = generator.out.createLabel();
    generator.emitConditionalBranch(
      generator.invertCondition(generator.emitCondition(buildBinary('and', value, buildBinary('sub', args[1], 1)))),
      alignedLabel,
    );
    generator.emitTrap();
    generator.out.bindLabel(alignedLabel);
    return generator.evaluateExpr(value, hint);
  },
  broadcast: rejectVectorOperation,
  insert: rejectVectorOperation,
  extract: rejectVectorOperation,
  shuffle: rejectVectorOperation,
} satisfies Partial<Record<Operation, Selector>>;
