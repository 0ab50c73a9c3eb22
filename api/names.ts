/** Generates unique identifiers: the sanitised hint, with a numeric suffix if that is reserved or in use. */
export class NameSupply {
  private readonly usedNames = new Set<string>();
  private readonly counts = new Map<string, number>();

  constructor(private readonly isReserved: (name: string) => boolean) {}

  reserveName(name: string): void {
    this.usedNames.add(name);
  }

  createFreshName(hint: string): string {
    const stem = hint.replace(/\W/g, '_').replace(/^(?=\d|$)/, '_');
    let count = this.counts.get(stem) ?? 0;
    let name = stem;
    while (this.usedNames.has(name) || this.isReserved(name)) name = `${stem}_${++count}`;
    this.counts.set(stem, count);
    this.reserveName(name);
    return name;
  }
}
