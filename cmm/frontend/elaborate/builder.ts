/** Collects the blocks and locals of one procedure, and the source information that later checks need. */

import { BlockBuilder } from '../../ir/builder';
import { addLocal, assign, variable } from '../../ir/construct';
import type { BlockId, Expr, ProcAttributes, Stmt, Sym, Variable } from '../../ir/ir';
import { attributeNames, createAttributes } from '../../ir/proc-attributes';
import { FIRST_LOCAL, type VariableId } from '../../ir/registers';
import type { Type } from '../../ir/types';
import type { ProcedureScope } from '../infer/scope';
import { createLayoutLocals, type HighExit, type HighProc } from '../layout/high-level-ir';
import type { SourcePosition } from '../syntax/ast';

/** Requires `value` to be a heap pointer or a non-pointer, as the declaration of its destination specifies. */
export interface PointerConstraint {
  readonly value: Expr;
  readonly isPointer: boolean;
  readonly position: SourcePosition;
  readonly description: string;
}

/** A procedure in the high IR, with its source information. */
export interface ElaboratedProc {
  readonly proc: HighProc;
  readonly routine: ProcedureScope | undefined;
  /** The locals whose pointer kind is left to inference. */
  readonly unresolvedLocals: ReadonlySet<VariableId>;
  /** The values that are used where a heap pointer is required. */
  readonly pointerUses: readonly Expr[];
  readonly pointerConstraints: readonly PointerConstraint[];
  /** The source position of each read of a local and of each assignment. */
  readonly positions: ReadonlyMap<Variable | Stmt, SourcePosition>;
  /** The block that control is in when it reaches the closing brace. */
  readonly endBlock: BlockId | undefined;
  /** The blocks that end in a switch with no default. */
  readonly switchesWithoutDefault: ReadonlySet<BlockId>;
}

function getDeclaredAttributes(scope: ProcedureScope | undefined): ProcAttributes {
  const names = scope?.declaration.kind === 'procedure' ? scope.declaration.attributes : undefined;
  return createAttributes((key) => names?.includes(attributeNames[key]) === true);
}

export class HighProcBuilder extends BlockBuilder<HighExit> {
  readonly unresolvedLocals = new Set<VariableId>();
  readonly pointerUses: Expr[] = [];
  readonly pointerConstraints: PointerConstraint[] = [];
  readonly positions = new Map<Variable | Stmt, SourcePosition>();
  readonly switchesWithoutDefault = new Set<BlockId>();
  private readonly firstNamedLocal: VariableId;
  /** See Note [Frame offsets]. */
  base: number;
  /** Inside `reserve`, the offset of the reserved area. It lies above `base`, and no control transfer preserves it. */
  reservedTop = 0;

  constructor(
    readonly symbol: Sym,
    readonly routine: ProcedureScope | undefined,
    readonly highLevel: boolean,
    private readonly word: Type,
  ) {
    super({
      attributes: getDeclaredAttributes(routine),
      locals: highLevel ? createLayoutLocals(word) : [],
      blocks: [],
    });
    this.firstNamedLocal = FIRST_LOCAL + this.proc.locals.length;
    for (const { irName, typeVariable, declared } of routine?.locals.values() ?? []) {
      const { id, type } = addLocal(this.proc, irName, typeVariable.resolveType(word), declared === 'gcptr');
      if (declared === undefined && type === word) this.unresolvedLocals.add(id);
    }
    this.base = word.bytes;
    this.setEntry(this.startBlock(), { symbol, table: undefined });
  }

  findLocal(name: string): Variable | undefined {
    const local = this.routine?.locals.get(name);
    if (local === undefined) return undefined;
    const id = this.firstNamedLocal + local.index;
    return variable(this.proc.locals[id - FIRST_LOCAL].type, id);
  }

  createTemporary(type: Type, gc?: boolean): Variable {
    const fresh = addLocal(this.proc, 'tmp', type, gc);
    if (gc === undefined && type === this.word) this.unresolvedLocals.add(fresh.id);
    return fresh;
  }

  /** Assigns `value` to a new temporary, which later side effects cannot change. */
  saveInTemporary(value: Expr, gc?: boolean): Variable {
    const temporary = this.createTemporary(value.type, gc);
    this.emit(assign(temporary, value));
    return temporary;
  }

  /** Returns the result of `action`. The code that it emits goes to an unreachable block. */
  runDiscardingCode<T>(action: () => T): T {
    const { current } = this;
    this.current = undefined;
    const result = action();
    this.current = current;
    return result;
  }

  finish(inputs: HighProc['inputs']): ElaboratedProc {
    const {
      symbol,
      proc,
      routine,
      unresolvedLocals,
      pointerUses,
      pointerConstraints,
      positions,
      switchesWithoutDefault,
      current: endBlock,
    } = this;
    return {
      // This builder created all the blocks, so the checks that follow may modify them.
      proc: { symbol, ...proc, blocks: proc.blocks as HighProc['blocks'], inputs },
      routine,
      unresolvedLocals,
      pointerUses,
      pointerConstraints,
      positions,
      endBlock,
      switchesWithoutDefault,
    };
  }
}
