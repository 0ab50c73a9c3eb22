/** Compares an encoder's output with llvm-mc's encoding of the same instructions. */
import { runTool } from './native';

/** Collects pairs of an instruction's text and the calls that should encode it. */
export class EncodingChecker {
  texts = [];
  encoded = [];

  constructor(
    readonly encoder,
    readonly flags,
  ) {}

  add(text, emit) {
    const start = this.encoder.position;
    emit(this.encoder);
    this.texts.push(text);
    this.encoded.push([...this.encoder.bytes.subarray(start, this.encoder.position)]);
  }

  runLlvmMc(flags, input) {
    return runTool('llvm-mc-22', [...this.flags, ...flags], input).toString();
  }

  /** An instruction may have several encodings, so both sides are compared as the disassembler prints them. */
  expectSameEncodings() {
    const listing = this.runLlvmMc(['--show-encoding'], this.texts.join('\n'));
    const assembled = [...listing.matchAll(/encoding: \[(.*)\]/g)].map((match) => match[1].split(',').map(Number));
    const disassemble = (codes) => this.runLlvmMc(['--disassemble'], codes.flat().join(' ')).split('\n');
    const [actual, expected] = [disassemble(this.encoded), disassemble(assembled)];
    expect(expected.length).toBeGreaterThanOrEqual(this.texts.length);
    const first = expected.findIndex((line, index) => line !== actual[index]);
    expect(actual[first]).toBe(expected[first]);
    expect(actual.length).toBe(expected.length);
  }
}

/** Returns every tuple with one element from each list. */
export const computeCartesianProduct = (...lists) =>
  lists.reduce((tuples, list) => tuples.flatMap((tuple) => list.map((element) => [...tuple, element])), [[]]);
