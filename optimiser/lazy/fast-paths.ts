/**
 * Inlines the common case of the runtime's apply and evaluation routines at their call sites. That saves jumps, and
 * gives each remaining indirect jump its own entry in the branch predictor. All other cases still jump to the runtime.
 *
 * Precondition: GHC's runtime, and closures without profiling fields.
 */

import { getDisplacement } from '../../cmm/analysis/stack-use';
import { expandJumps, type IrBuilder } from '../../cmm/ir/builder';
import { address, goto, jump, load } from '../../cmm/ir/construct';
import type { Block, BlockId, Jump, Proc, Sym, Terminator } from '../../cmm/ir/ir';
import { R, Sp } from '../../cmm/ir/registers';
import type { SymbolResolver } from '../../cmm/ir/symbol-resolver';
import type { LibraryFastPaths } from './library';

/** How many arguments a routine such as `stg_ap_pv_fast` applies R1 to. */
function getArgumentCount({ name }: Sym): number | undefined {
  const pattern = /^stg_ap_(0|[pvnfdl]{1,6})_fast$/.exec(name)?.[1];
  return pattern === '0' ? 0 : pattern?.length;
}

const entersR1 = ({ target, live }: Jump): boolean =>
  target.kind === 'load' && getDisplacement(target.address, R[0]) === 0 && live.length === 1 && live[0] === R[0];

const buildReturn = (builder: IrBuilder): Terminator => jump(load(builder.word, builder.register(Sp)), [R[0]]);

/** `returnsTo`, if `from` branches there when R1 is tagged. */
function findReturnPoint(from: Block | undefined, { returnsTo }: Jump): BlockId | undefined {
  if (from?.terminator.kind !== 'branch') return undefined;
  return from.terminator.ifTrue === returnsTo || from.terminator.ifFalse === returnsTo ? returnsTo : undefined;
}

function assignsStaticClosure(from: Block | undefined): boolean {
  const last = from?.body.findLast((stmt) => stmt.kind === 'assign' && stmt.target.id === R[0]);
  return last?.kind === 'assign' && last.value.kind === 'address';
}

/**
 * An updated thunk is a BLACKHOLE with a tagged indirectee, and an entered CAF is an IND_STATIC that points to a
 * BLACKHOLE or to the value. The runtime writes the indirectee before the info pointer, so they are read in the
 * opposite order.
 */
function emitIndirectionFastPath(
  builder: IrBuilder,
  symbols: SymbolResolver,
  exit: Jump,
  onValue: Terminator,
  isStatic: boolean,
): void {
  const node = builder.register(R[0]);
  const [enter, done] = [builder.createBlock(exit), builder.createBlock(onValue)];
  for (const name of isStatic ? ['stg_IND_STATIC_info', 'stg_BLACKHOLE_info'] : ['stg_BLACKHOLE_info']) {
    const [info] = builder.emitPrimitive('load', [node], 1, 'acquire');
    builder.emitGuard(builder.compare('eq', info, symbols.getAddress(name, 'code')), enter);
    const indirectee = builder.bindLocal(builder.loadField(node, 0, 1));
    if (name === 'stg_BLACKHOLE_info')
      builder.emitGuard(builder.compare('ne', builder.extractTag(indirectee), 0), enter, true);
    builder.assign(node, indirectee);
    if (name !== 'stg_BLACKHOLE_info') builder.emitGuard(builder.compare('eq', builder.extractTag(node), 0), done);
  }
  builder.terminateBlock(goto(done));
}

/** The tag of a function closure is its arity, if the arity fits in the tag bits. */
function emitDirectCall(builder: IrBuilder, exit: Jump, argumentCount: number, likelyCallees: readonly Sym[]): void {
  const node = builder.register(R[0]);
  const generic = builder.createBlock(exit);
  if (argumentCount === 0) {
    builder.emitGuard(builder.compare('ne', builder.extractTag(node), 0), generic);
    builder.terminateBlock(buildReturn(builder));
    return;
  }
  builder.emitGuard(builder.compare('eq', builder.extractTag(node), argumentCount), generic);
  const code = builder.bindLocal(builder.loadField(node, argumentCount, 0));
  for (const callee of likelyCallees) {
    const other = builder.createBlock();
    builder.emitGuard(builder.compare('eq', code, address(builder.word, callee)), other);
    builder.terminateBlock(jump(address(builder.word, callee), exit.live, exit.returnsTo), other);
  }
  builder.terminateBlock(jump(code, exit.live, exit.returnsTo));
}

/** `getLikelyCallees` returns the functions of arity `argumentCount` that an unknown call tests for first. */
export const inlineCallFastPaths = (
  proc: Proc,
  symbols: SymbolResolver,
  library: LibraryFastPaths,
  getLikelyCallees: (argumentCount: number) => readonly Sym[],
): Proc =>
  expandJumps(proc, symbols.word, (exit) => {
    const { target, live, returnsTo } = exit;
    if (target.kind !== 'address' || target.symbol.linkage !== 'imported') return undefined;
    const argumentCount = getArgumentCount(target.symbol);
    if (argumentCount !== undefined)
      return (builder) => emitDirectCall(builder, exit, argumentCount, getLikelyCallees(argumentCount));
    const copy = library.getFastPath(target.symbol);
    return copy && ((builder) => builder.terminateBlock(jump(copy, live, returnsTo)));
  });

/** Rewrites the evaluations in `hotBlocks`, or in all blocks if that is undefined. */
export function inlineEvaluationFastPaths(proc: Proc, symbols: SymbolResolver, hotBlocks?: ReadonlySet<BlockId>): Proc {
  const testedBy = new Map<BlockId, Block>();
  for (const from of proc.blocks) {
    if (from.terminator.kind === 'branch')
      testedBy.set(from.terminator.ifTrue, from).set(from.terminator.ifFalse, from);
  }
  return expandJumps(proc, symbols.word, (exit, id) => {
    const from =
      hotBlocks?.has(id) !== false && entersR1(exit) && proc.blocks[id].body.length === 0
        ? testedBy.get(id)
        : undefined;
    const to = findReturnPoint(from, exit);
    return to === undefined
      ? undefined
      : (builder) => emitIndirectionFastPath(builder, symbols, exit, goto(to), assignsStaticClosure(from));
  });
}
