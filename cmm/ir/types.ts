/**
 * The type of a value. Types are interned, so `===` compares them. Being a heap pointer is not part of a type: it is a
 * flag on locals and loads.
 */
export interface Type {
  /** As written in Cmm: `bits32`, `float64`, `float32x4`. */
  readonly name: string;
  readonly float: boolean;
  /** The width of one lane. */
  readonly bits: number;
  /** 1 for a scalar. */
  readonly lanes: number;
  /** The size of the whole value. */
  readonly bytes: number;
}

const internedTypes = new Map<number, Type>();

function internType(float: boolean, bits: number, lanes: number): Type {
  const key = (lanes * 128 + bits) * 2 + Number(float);
  let type = internedTypes.get(key);
  if (type === undefined) {
    const name = `${float ? 'float' : 'bits'}${bits}${lanes > 1 ? `x${lanes}` : ''}`;
    type = { name, float, bits, lanes, bytes: (bits * lanes) / 8 };
    internedTypes.set(key, type);
  }
  return type;
}

export const getIntType = (bits: number): Type => internType(false, bits, 1);
export const getFloatType = (bits: number): Type => internType(true, bits, 1);
export const getVectorType = (lane: Type, lanes: number): Type => internType(lane.float, lane.bits, lanes);
export const getLaneType = (type: Type): Type => internType(type.float, type.bits, 1);

export const bits8: Type = getIntType(8);
export const bits16: Type = getIntType(16);
export const bits32: Type = getIntType(32);
export const bits64: Type = getIntType(64);
export const float32: Type = getFloatType(32);
export const float64: Type = getFloatType(64);

/** The types of the XMM, YMM and ZMM registers. Cmm also names them `bits128`, `bits256` and `bits512`. */
export const vector128: Type = getVectorType(bits32, 4);
export const vector256: Type = getVectorType(bits32, 8);
export const vector512: Type = getVectorType(bits32, 16);
