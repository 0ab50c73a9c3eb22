/** Random programs of small procedures that call themselves and each other, allocate, and evaluate thunks. */
import { SeededRandom } from '../fuzz/random';

const PROC_COUNT = 4;

class ProgramGenerator {
  private readonly random: SeededRandom;
  private nameCount = 0;

  constructor(
    seed: number,
    private readonly prefix: string,
  ) {
    this.random = new SeededRandom(seed);
  }

  private generateNumber(scope: readonly string[]): string {
    const { random } = this;
    if (random.nextBoolean(0.5)) return random.pick(scope);
    return `(${random.pick(scope)} ${random.pick(['+', '-', '^', '*'])} ${random.pick([...scope, '1', '3'])})`;
  }

  /** Each call decreases `fuel`, so every program terminates. */
  private generateCall(scope: readonly string[], box: string): string {
    const callee = `${this.prefix}f${this.random.nextInt(PROC_COUNT)}`;
    const real = this.random.pick(['x', 'x * 0.5', 'x + 1.0']);
    return `${callee}(fuel - ${1 + this.random.nextInt(2)}, ${this.generateNumber(scope)}, ${this.generateNumber(scope)}, ${real}, ${box})`;
  }

  private generateStatement(scope: string[], boxes: string[]): string {
    const { random } = this;
    const name = `v${this.nameCount++}`;
    const box = random.pick(boxes);
    switch (random.nextInt(7)) {
      case 0:
      case 1: {
        const text = `(word ${name}) = call ${this.generateCall(scope, box)};`;
        scope.push(name);
        return text;
      }
      case 2:
        boxes.push(name);
        return `gcptr ${name}; ${name} = new ${random.pick(['Box', 'Box', 'later'])}(${this.generateNumber(scope)});`;
      case 3:
        scope.push(name);
        return `gcptr e${name}; e${name} = eval ${box}; (word ${name}) = unpack Box(e${name});`;
      case 4: {
        const text = `(gcptr ${name}) = call boxed(${this.generateNumber(scope)}, ${box});`;
        boxes.push(name);
        return text;
      }
      case 5:
        // A loop that swaps two variables around a call.
        return `word ${name}, t${name}; ${name} = 0; l${name}: (t${name}) = call mix(a, ${name}); a = b; b = t${name};
          ${name} = ${name} + 1; if (${name} < 3) { goto l${name}; }`;
      default:
        return `if ((${this.generateNumber(scope)} & 1) == 0) { a = ${this.generateNumber(scope)}; } else { y = y + 2.0; }`;
    }
  }

  private generateBody(outer: readonly string[], outerBoxes: readonly string[], depth: number): string {
    const { random } = this;
    const [scope, boxes] = [[...outer], [...outerBoxes]];
    const steps = Array.from({ length: random.nextInt(4) }, () => this.generateStatement(scope, boxes));
    if (depth > 0 && random.nextBoolean(0.4)) {
      steps.push(
        `if (${this.generateNumber(scope)} < ${this.generateNumber(scope)}) { ${this.generateBody(scope, boxes, depth - 1)} }`,
      );
    }
    const result = `return (${scope.join(' + ')} + (y > 2.0) + (x > 4.5));`;
    return [...steps, random.nextBoolean(0.3) ? `jump ${this.generateCall(scope, random.pick(boxes))};` : result].join(
      '\n  ',
    );
  }

  generateProgram(): string {
    const procs = Array.from(
      { length: PROC_COUNT },
      (_, index) => `${this.prefix}f${index}(word fuel, word a, word b, float64 x, gcptr box) {
  if (%le(fuel, 0)) { return (a - b); }
  float32 y; y = 1.0;
  ${this.generateBody(['a', 'b', 'fuel'], ['box'], 2)}
}`,
    );
    return procs.join('\n');
  }
}

/** One module that prints a line for each seed. */
export function generateRecursivePrograms(seeds: readonly number[]): string {
  const runs = seeds.map(
    (seed) =>
      `box = new later(${seed}); (result) = call p${seed}f0(5, 3, 4, 8.0, box); foreign "C" printf("%ld\\n", result);`,
  );
  return `constructor Box = 0 (word value);
thunk later [word n] { box = new Box(n + 1); return (box); }
mix(word a, word n) { if (n == 1) { return (a); } return (a * 3 + n); }
boxed(word n, gcptr other) { if ((n & 3) == 0) { return (other); } box = new Box(n); return (box); }
${seeds.map((seed) => new ProgramGenerator(seed, `p${seed}`).generateProgram()).join('\n')}
main() {
  gcptr box; word result;
  ${runs.join('\n  ')}
  return (0);
}
`;
}
