/** The top-level declarations of the Cmm module: constructors, literals, functions and thunks. */
import {
  type CodeBuilder,
  type Expression,
  float,
  type Global,
  int,
  type Local,
  ModuleBuilder,
  symbol,
  type TypeName,
} from 'cmmc';
import { type CoreExpr, type CoreVariable, type DataConstructor, isAtom, type PrimitiveType, variable } from './core';
import { getSimplifiedDefinition } from './simplify';

export const machineTypes: Record<PrimitiveType | 'closure' | 'Bool', TypeName> = {
  Int: 'bits64',
  Double: 'float64',
  Char: 'bits32',
  CInt: 'bits32',
  Ptr: 'word',
  Bool: 'word',
  closure: 'gcptr',
};

type Literal = CoreExpr & { kind: 'literal' };
type Lambda = CoreExpr & { kind: 'lambda' };

/** A variable that is known to be this function, and is called directly. */
interface KnownFunction {
  shape: Global;
  arity: number;
}

/** The Prelude's values that foreign calls return. */
export type BuiltinValues = Record<'True' | 'False' | '()', CoreExpr>;

/**
 * Emits code that returns the value of `core`. `locals` maps its variables, of which `evaluated` need no evaluation.
 */
type BodyEmitter = (code: CodeBuilder, locals: Map<CoreExpr, Local>, evaluated: Set<CoreExpr>, core: CoreExpr) => void;

const mapToLocals = (variables: CoreVariable[], locals: Local[]): Map<CoreExpr, Local> =>
  new Map(variables.map((binder, index) => [binder, locals[index]]));

/** Emits each declaration on its first use, so code that is unreachable from `main` is never compiled. */
export class StaticDeclarations {
  readonly module = new ModuleBuilder({ linkage: 'local' });
  readonly pending: (() => void)[] = [];
  readonly functions = new Map<CoreExpr, KnownFunction>();
  private readonly symbols = new Map<unknown, Global>();

  constructor(
    readonly builtins: BuiltinValues,
    private readonly emitBody: BodyEmitter,
  ) {}

  private declareOnce(key: unknown, hint: string, declare: (name: string) => void): Global {
    let declared = this.symbols.get(key);
    if (declared === undefined) {
      const name = this.module.freshName(hint);
      declared = symbol(name);
      this.symbols.set(key, declared);
      this.pending.push(() => declare(name));
    }
    return declared;
  }

  getConstructor(dataConstructor: DataConstructor): Global {
    const fields = new Array<TypeName>(dataConstructor.arity).fill('gcptr');
    return this.declareOnce(dataConstructor, dataConstructor.name, (name) =>
      this.module.dataConstructor(name, { tag: dataConstructor.family.indexOf(dataConstructor), fields }),
    );
  }

  getBoxConstructor(type: PrimitiveType): Global {
    return this.declareOnce(type, type, (name) =>
      this.module.dataConstructor(name, { tag: 0, fields: [machineTypes[type]] }),
    );
  }

  getUnboxedLiteral({ type, text }: Literal): Expression {
    if (type === 'Double') return float(text, 'float64');
    if (type === 'Int') return int(BigInt.asIntN(64, BigInt(text)), 'bits64');
    const codes = [...text].map((char) => int(char.codePointAt(0) ?? 0, 'bits32'));
    if (type === 'Char') return codes[0];
    const items = [...codes, int(-1, 'bits32')];
    return this.declareOnce(`text ${text}`, 'text', (name) => this.module.data(name, items, { section: 'rodata' }));
  }

  getBoxedLiteral(core: Literal): Global {
    const declare = (name: string): Global =>
      this.module.closure(name, this.getBoxConstructor(core.type), [this.getUnboxedLiteral(core)]);
    return this.declareOnce(`${core.type} ${core.text}`, 'literal', declare);
  }

  getStaticClosure(core: CoreExpr): Global {
    if (core.kind === 'literal') return this.getBoxedLiteral(core);
    if (core.kind !== 'variable') throw new Error(`expected an atom, but found ${core.kind}`);
    const value = getSimplifiedDefinition(core);
    if (value.kind === 'literal') return this.getBoxedLiteral(value);
    if (value.kind === 'construct' && value.args.length === 0) return this.getConstructor(value.constructor);
    const shape = this.declareOnce(core, core.name, (name) => {
      if (value.kind === 'lambda') this.defineFunction(name, value, [], new Set());
      else if (value.kind === 'construct' && value.args.every(isAtom))
        this.module.closure(
          name,
          this.getConstructor(value.constructor),
          value.args.map((arg) => this.getStaticClosure(arg)),
        );
      else this.defineThunk(name, value, [], new Set());
    });
    if (value.kind === 'lambda') this.functions.set(core, { shape, arity: value.parameters.length });
    return shape;
  }

  defineThunk(name: string, value: CoreExpr, free: CoreVariable[], evaluated: Set<CoreExpr>): Global {
    return this.module.thunk(name, { free: getNames(free) }, (code, fields) =>
      this.emitBody(code, mapToLocals(free, fields), evaluated, value),
    );
  }

  declareFunction(self: CoreVariable, { parameters }: Lambda): KnownFunction {
    const known = { shape: symbol(this.module.freshName(self.name)), arity: parameters.length };
    this.functions.set(self, known);
    return known;
  }

  defineFunction(
    name: string,
    { parameters, body, span }: Lambda,
    free: CoreVariable[],
    evaluated: Set<CoreExpr>,
    self = variable('self'),
  ): void {
    const shape = { params: getNames(parameters), free: getNames(free), at: span };
    this.module.function(name, shape, (code, params, fields, closure) =>
      this.emitBody(
        code,
        mapToLocals([...parameters, ...free, self], [...params, ...fields, closure]),
        evaluated,
        body,
      ),
    );
  }
}

export const getNames = (variables: CoreVariable[]): string[] => variables.map(({ name }) => name);
