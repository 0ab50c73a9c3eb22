/** The state shared by the functions and data of one LLVM module: symbols, declarations and metadata. */
import type { Sym } from '../../cmm/ir/ir';
import type { CodegenOptions } from '../../cmm/options';
import { formatGlobalName, formatLlvmType } from './syntax';

export interface LlvmEmitOptions extends CodegenOptions {
  readonly tables: 'prefix' | 'mangler';
  /** Whether `opt` will run its vectorisers and the inliner on every function: see Note [Exact NaNs]. */
  readonly willVectorise?: boolean;
}

/** How a module uses a symbol decides how it is declared. The values are bits of a set. */
export const SymbolUse = { address: 0, jump: 1, call: 2 } as const;

/** `shared` contains `heap` and `registers`: the memory that other threads and signal handlers may access. */
export type AliasRegion = 'stack' | 'registers' | 'heap' | 'shared';

interface SymbolReference {
  readonly text: string;
  linkage: Sym['linkage'];
  readonly binding: Sym['binding'];
  uses: number;
  defined: boolean;
}

export class ModuleEmitter {
  readonly options: LlvmEmitOptions;
  /** The LLVM type of a machine word. */
  readonly word: string;
  /** Under `debug`, the file that names the compilation unit. */
  sourceFile = 'cmmc';
  private readonly references = new Map<string, SymbolReference>();
  private readonly supportDefinitions = new Map<string, string>();
  private readonly aliasTags = new Map<string, string>();
  private readonly metadataNodes = new Map<string, string>();

  constructor(options: LlvmEmitOptions) {
    this.options = options;
    this.word = formatLlvmType(options.target.word);
  }

  private getReference({ name, linkage, binding }: Pick<Sym, 'name' | 'linkage' | 'binding'>): SymbolReference {
    let found = this.references.get(name);
    if (found === undefined) {
      found = { text: formatGlobalName(name), linkage, binding, uses: 0, defined: false };
      this.references.set(name, found);
    }
    return found;
  }

  referToSymbol(symbol: Pick<Sym, 'name' | 'linkage' | 'binding'>, use: number = SymbolUse.address): string {
    const reference = this.getReference(symbol);
    reference.uses |= use;
    return reference.text;
  }

  defineSymbol(symbol: Sym): string {
    const reference = this.getReference(symbol);
    reference.defined = true;
    return reference.text;
  }

  /** A constant of type `ptr`. */
  formatAddress(symbol: Sym, offset: number): string {
    const base = this.referToSymbol(symbol);
    return offset === 0 ? base : `getelementptr (i8, ptr ${base}, ${this.word} ${offset})`;
  }

  /** Adds, once, the declaration of an intrinsic or the definition of a support function. */
  requireDefinition(name: string, text: () => string): string {
    if (!this.supportDefinitions.has(name)) this.supportDefinitions.set(name, text());
    return `@${name}`;
  }

  /** The name of a metadata node with these contents. */
  internMetadata(contents: string): string {
    let name = this.metadataNodes.get(contents);
    if (name === undefined) {
      name = `!${this.metadataNodes.size}`;
      this.metadataNodes.set(contents, name);
    }
    return name;
  }

  private describeRegion(region: AliasRegion): string {
    const isShared = region === 'heap' || region === 'registers';
    const parent = isShared ? this.describeRegion('shared') : this.internMetadata('!{!"cmm"}');
    return this.internMetadata(`!{!"${region}", ${parent}, i64 0}`);
  }

  /** The tag of the accesses to `region`. Two accesses may overlap only if one's region contains the other's. */
  getAliasTag(region: AliasRegion): string {
    let tag = this.aliasTags.get(region);
    if (tag === undefined) {
      const node = this.describeRegion(region);
      tag = this.internMetadata(`!{${node}, ${node}, i64 0}`);
      this.aliasTags.set(region, tag);
    }
    return tag;
  }

  private formatDeclaration({ text, linkage, binding, uses }: SymbolReference): string {
    const preemption = (linkage === 'imported' && this.options.pic) || binding === 'preemptible' ? '' : 'dso_local ';
    const scope = linkage === 'hidden' ? 'hidden ' : preemption;
    // Lazy binding would run the dynamic linker, which does not preserve the STG registers.
    if (uses === SymbolUse.jump) return `declare ${scope}ghccc void ${text}()${scope === '' ? ' nonlazybind' : ''}`;
    if (uses === SymbolUse.call) return `declare ${scope}void ${text}()`;
    // A zero-length type implies no size, so reading before or after the address is sound.
    return `${text} = external ${scope}global [0 x i8]`;
  }

  /** The declarations, support functions and metadata that the module's definitions refer to. */
  formatFooter(): string[] {
    return [
      ...[...this.references.values()]
        .filter(({ defined }) => !defined)
        .map((reference) => this.formatDeclaration(reference)),
      ...this.supportDefinitions.values(),
      ...[...this.metadataNodes].map(([contents, name]) => `${name} = ${contents}`),
    ];
  }
}

/** The linkage and visibility of a definition. Local code keeps its name in the object, for profilers. */
export function formatLinkage(symbol: Sym, local: 'internal' | 'private'): string {
  if (symbol.linkage === 'local') return local;
  if (symbol.binding !== undefined) return symbol.binding === 'protected' ? 'protected' : 'dso_preemptable';
  return symbol.linkage === 'hidden' ? 'hidden' : 'dso_local';
}
