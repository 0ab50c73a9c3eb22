/** The exceptions that terminate an execution. `interpretProgram` converts each to a value. */

/** The program did something whose behaviour is undefined. */
export class InterpreterTrap extends Error {}

export class OutOfFuel extends Error {}

export class ProgramExit extends Error {
  constructor(readonly status: bigint) {
    super();
  }
}
