/** The statements that GHC's parser builds in, such as `HP_CHK_GEN(n)`. */

import { apply, assign, branch, goto, literal, load, register, store } from '../../ir/construct';
import type { Expr, Stmt, Variable } from '../../ir/ir';
import { CCCS, GCEnter1, Sp } from '../../ir/registers';
import { formatSuggestion } from '../check/suggestions';
import { expandRegisterSet, getSlotBytes } from '../layout/convention';
import { addOffset } from '../layout/fold';
import { ThreadStateEmitter } from '../layout/thread-state';
import type * as Ast from '../syntax/ast';
import type { BodyContext } from './body';
import { chargeAllocation, getCostCentreAddress, loadEra, recordCreation, recordUse, writeHeader } from './profiling';

interface MacroDefinition {
  readonly arity: number;
  /** Whether it may call the collector. */
  readonly mayCollect?: boolean;
  /** `args` elaborates the arguments. */
  readonly expand: (body: BodyContext, args: () => Expr[], position: Ast.SourcePosition) => void;
}

const defineStatementMacro = (arity: number, code: (body: BodyContext, args: Expr[]) => Stmt[]): MacroDefinition => ({
  arity,
  expand: (body, args) => body.builder.emitAll(code(body, args())),
});

const defineProfilingMacro = (code: (body: BodyContext, closure: Expr) => Stmt): MacroDefinition =>
  defineStatementMacro(1, (body, [closure]) => (body.context.output.abi.profiling ? [code(body, closure)] : []));

const defineThreadStateMacro = (code: (state: ThreadStateEmitter) => Stmt[]): MacroDefinition =>
  defineStatementMacro(0, ({ context: { output } }) => {
    output.exposesStackAddresses = true;
    return code(new ThreadStateEmitter(output));
  });

/** For ticky counters and eager black holes, which cmmc does not generate. */
const defineIgnoredMacro = (arity: number): MacroDefinition => ({ arity, expand: () => {} });

function emitConditional({ builder }: BodyContext, condition: Expr, code: readonly Stmt[]): void {
  const [taken, after] = [builder.createBlock(), builder.createBlock()];
  builder.terminateBlock(branch(condition, taken, after));
  builder.startBlock(taken);
  builder.emitAll(code);
  builder.terminateBlock(goto(after));
  builder.startBlock(after);
}

const defineStackCheckMacro = (arity: number): MacroDefinition => ({
  arity,
  mayCollect: true,
  expand: (body, args, at) => {
    const retry = body.startRetryBlock();
    const [bytes] = args();
    body.emitGuard(body.buildStackOverflowTest(bytes), () => body.emitStackGrowth(at, bytes, retry));
  },
});

/** On stack overflow, the runtime grows the stack and re-enters `thunk`. */
export function emitThunkStackCheck(body: BodyContext, thunk: Expr): void {
  const { builder } = body;
  const target = body.getRegister(GCEnter1);
  body.emitGuard(body.buildStackOverflowTest(), () =>
    builder.terminateBlock({
      kind: 'tailCall',
      target,
      convention: 'call',
      frame: [],
      args: [thunk],
      base: builder.base,
      restarts: true,
    }),
  );
}

const defineUpdateFrameMacro = (info: string): MacroDefinition =>
  defineStatementMacro(2, (body, [frame, updatee]) => {
    const { output } = body.context;
    return [
      store(frame, output.getAddress(info, 'code')),
      store(addOffset(frame, output.headerBytes), updatee),
      ...(output.abi.profiling ? [store(getCostCentreAddress(frame), body.getRegister(CCCS))] : []),
    ];
  });

const getRegistersInSet = ({ context, word }: BodyContext, set: string): Variable[] =>
  (expandRegisterSet(set, context.output.target) ?? []).map((id) => register(word, id));

const defineRegisterSetMacro = (set: string, move: 'saveRegister' | 'restoreRegister'): MacroDefinition =>
  defineStatementMacro(0, (body) =>
    getRegistersInSet(body, set).map(({ id }) => new ThreadStateEmitter(body.context.output)[move](id)),
  );

/** Bit n of the argument indicates whether the nth argument register is live. */
const defineLiveRegistersMacro = (isPush: boolean): MacroDefinition => ({
  arity: 1,
  expand: (body, args) => {
    const { word, builder } = body;
    const [live, sp] = [builder.saveInTemporary(args()[0], false), body.getRegister(Sp)];
    const numbered = [...getRegistersInSet(body, 'SCALAR_ARG_REGS').entries()];
    for (const [bit, argumentRegister] of isPush ? numbered.reverse() : numbered) {
      const move = assign(sp, addOffset(sp, (isPush ? -1 : 1) * getSlotBytes(argumentRegister.type, word)));
      emitConditional(
        body,
        apply(word, 'and', [live, literal(word, 1 << bit)]),
        isPush
          ? [move, store(sp, argumentRegister)]
          : [assign(argumentRegister, load(argumentRegister.type, sp)), move],
      );
    }
  },
});

const macros: ReadonlyMap<string, MacroDefinition> = new Map([
  ...Object.entries<MacroDefinition>({
    HP_CHK_GEN: { arity: 1, mayCollect: true, expand: (body, args, at) => body.emitHeapCheck(() => args()[0], at) },
    STK_CHK_GEN: defineStackCheckMacro(0),
    STK_CHK_GEN_N: defineStackCheckMacro(1),
    STK_CHK_NP: { arity: 1, mayCollect: true, expand: (body, args) => emitThunkStackCheck(body, args()[0]) },
    SAVE_THREAD_STATE: defineThreadStateMacro((state) => state.saveState()),
    LOAD_THREAD_STATE: defineThreadStateMacro((state) => state.loadState()),
    CLOSE_NURSERY: defineThreadStateMacro((state) => state.closeNursery()),
    OPEN_NURSERY: defineThreadStateMacro((state) => state.openNursery()),
    SAVE_REGS: defineRegisterSetMacro('*', 'saveRegister'),
    RESTORE_REGS: defineRegisterSetMacro('*', 'restoreRegister'),
    PUSH_SCALAR_ARG_REGS: defineLiveRegistersMacro(true),
    POP_SCALAR_ARG_REGS: defineLiveRegistersMacro(false),
    PUSH_UPD_FRAME: defineUpdateFrameMacro('stg_upd_frame_info'),
    PUSH_BH_UPD_FRAME: defineUpdateFrameMacro('stg_bh_upd_frame_info'),
    SET_HDR: defineStatementMacro(3, ({ context }, [closure, info, costCentre]) =>
      writeHeader(context.output, closure, info, costCentre),
    ),
    CCS_ALLOC: defineStatementMacro(2, ({ context }, [words, costCentre]) =>
      chargeAllocation(context.output, words, costCentre),
    ),
    ENTER_CCS_THUNK: defineProfilingMacro((body, thunk) =>
      assign(body.getRegister(CCCS), load(body.word, getCostCentreAddress(thunk))),
    ),
    LDV_RECORD_CREATE: defineProfilingMacro(({ context }, closure) => recordCreation(context.output, closure)),
    PROF_HEADER_CREATE: defineProfilingMacro(({ context }, closure) => recordCreation(context.output, closure)),
    LDV_ENTER: {
      arity: 1,
      expand: (body, args) => {
        const { output } = body.context;
        if (output.abi.profiling) emitConditional(body, loadEra(output), [recordUse(output, args()[0])]);
      },
    },
    TICK_ALLOC_PRIM: defineIgnoredMacro(3),
    TICK_ALLOC_PAP: defineIgnoredMacro(2),
    TICK_ALLOC_UP_THK: defineIgnoredMacro(2),
    UPD_BH_UPDATABLE: defineIgnoredMacro(1),
  }),
  ...['GP', 'SCALAR', 'V16', 'V32', 'V64'].flatMap((set): [string, MacroDefinition][] => [
    [`SAVE_${set}_ARG_REGS`, defineRegisterSetMacro(`${set}_ARG_REGS`, 'saveRegister')],
    [`RESTORE_${set}_ARG_REGS`, defineRegisterSetMacro(`${set}_ARG_REGS`, 'restoreRegister')],
  ]),
]);

export function expandMacro(body: BodyContext, { name, args, position }: Ast.MacroStmt): void {
  const { context, expressions, word } = body;
  const macro = macros.get(name);
  if (macro === undefined) {
    const hint = context.scope.globals.has(name)
      ? `; to call the procedure, write \`call ${name}(...)\``
      : formatSuggestion(name, [...macros.keys(), 'return', 'push', 'if']) ||
        `; to call C, write \`foreign "C" ${name}(...)\``;
    context.report.error(position, `there is no built-in statement \`${name}\`${hint}`);
    // The statement may be a misspelt `return`, so the code after it is treated as unreachable and causes no errors.
    body.builder.terminateBlock({ kind: 'unreachable' });
  } else if (body.checkCount(`\`${name}\` takes`, 'argument', macro.arity, args.length, position)) {
    if (macro.mayCollect && !body.checkHighLevel(`\`${name}\``, position)) return;
    macro.expand(
      body,
      () => args.map((arg) => expressions.elaborateCoerced(arg, word, `this argument of \`${name}\``)),
      position,
    );
  }
}
