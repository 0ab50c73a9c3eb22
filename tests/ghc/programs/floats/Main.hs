{-# LANGUAGE CPP, MagicHash, UnboxedSums, UnboxedTuples #-}
-- Every floating-point primop on edge values, compared bit for bit but for the payloads of NaNs.
module Main (main) where

import Data.List (foldl')
import GHC.Exts
import GHC.Float

doubles :: [Double]
doubles = [0, -0, 1, -1, 0.1, 0.5, -2.5, 3, 1e-310, 1e300, 1e999, -1e999, 0 / 0, 16777217, 4.9e-324, 1e18]
{-# NOINLINE doubles #-}

floats :: [Float]
floats = [0, -0, 1, -1, 0.1, 0.5, -2.5, 3, 1e-40, 3e38, 1e39, -1e39, 0 / 0, 16777217, 1.00000005960464477539062500001]
{-# NOINLINE floats #-}

integers :: [Int]
integers = [0, 1, -1, 16777217, 9007199254740993, maxBound, minBound, minBound + 1025, minBound + 549755813889]
{-# NOINLINE integers #-}

class Bits a where bitsOf :: a -> Int
instance Bits Int where bitsOf = id
instance Bits Double where bitsOf x = fromIntegral (castDoubleToWord64 x)
instance Bits Float where bitsOf x = fromIntegral (castFloatToWord32 x)

digest :: Bits a => String -> [a] -> IO ()
digest name values = putStrLn (name ++ " " ++ show (foldl' (\sofar x -> (sofar * 1000003 + bitsOf x) `mod` (2 ^ (61 :: Int) - 1)) 1 values))
{-# NOINLINE digest #-}

#define D1(op) digest "op" [D# (op a) | D# a <- doubles]
#define F1(op) digest "op" [F# (op a) | F# a <- floats]
#define D2(op) digest "op" [D# (op a b) | D# a <- doubles, D# b <- doubles]
#define F2(op) digest "op" [F# (op a b) | F# a <- floats, F# b <- floats]
#define DTEST(op) digest "op" [I# (op a b) + if isTrue# (op b a) then 2 else 8 | D# a <- doubles, D# b <- doubles]
#define FTEST(op) digest "op" [I# (op a b) + if isTrue# (op b a) then 2 else 8 | F# a <- floats, F# b <- floats]

-- More floats than there are registers for, of both widths in turn.
mixed :: Float# -> Double# -> Float# -> Double# -> Int# -> Float# -> Double# -> Float# -> Double# -> (# Double#, Float# #)
mixed a b c d 0# e f g h = (# b -## d *## f +## h, a `minusFloat#` c `timesFloat#` e `plusFloat#` g #)
mixed a b c d n e f g h = mixed g h a b (n -# 1#) c d e f
{-# NOINLINE mixed #-}

-- The two alternatives share a slot, so GHC returns a float in F1 to code that reads D1.
type Number = (# Float# | Double# #)

half :: Int# -> Number
half n = if isTrue# (n `andI#` 1#) then (# int2Float# n `divideFloat#` 2.0# | #) else (# | int2Double# n /## 2.0## #)
{-# NOINLINE half #-}

climb :: Int# -> Number
climb 0# = (# 0.25# | #)
climb n = case climb (n -# 1#) of
  (# x | #) -> (# | float2Double# x +## 1.0## #)
  (# | x #) -> (# double2Float# x `timesFloat#` 1.5# | #)
{-# NOINLINE climb #-}

widened :: Number -> Double
widened (# x | #) = D# (float2Double# x)
widened (# | x #) = D# x
{-# NOINLINE widened #-}

main :: IO ()
main = do
  print (doubles, floats)
  print (signum (toRational (0 / 0 :: Double)), signum (toRational (0 / 0 :: Float)))
  D2((+##)); D2((-##)); D2((*##)); D2((/##)); D2((**##)); D1(negateDouble#); D1(fabsDouble#); D1(sqrtDouble#)
  F2(plusFloat#); F2(minusFloat#); F2(timesFloat#); F2(divideFloat#); F2(powerFloat#)
  F1(negateFloat#); F1(fabsFloat#); F1(sqrtFloat#)
  DTEST((<##)); DTEST((<=##)); DTEST((>##)); DTEST((>=##)); DTEST((==##)); DTEST((/=##))
  FTEST(ltFloat#); FTEST(leFloat#); FTEST(gtFloat#); FTEST(geFloat#); FTEST(eqFloat#); FTEST(neFloat#)
  D1(expDouble#); D1(expm1Double#); D1(logDouble#); D1(log1pDouble#); D1(sinDouble#); D1(cosDouble#); D1(tanDouble#)
  D1(asinDouble#); D1(acosDouble#); D1(atanDouble#); D1(sinhDouble#); D1(coshDouble#); D1(tanhDouble#)
  D1(asinhDouble#); D1(acoshDouble#); D1(atanhDouble#)
  F1(expFloat#); F1(expm1Float#); F1(logFloat#); F1(log1pFloat#); F1(sinFloat#); F1(cosFloat#); F1(tanFloat#)
  F1(asinFloat#); F1(acosFloat#); F1(atanFloat#); F1(sinhFloat#); F1(coshFloat#); F1(tanhFloat#)
  F1(asinhFloat#); F1(acoshFloat#); F1(atanhFloat#)
  digest "double2Float#" [F# (double2Float# a) | D# a <- doubles]
  digest "float2Double#" [D# (float2Double# a) | F# a <- floats]
  digest "double2Int#" [I# (double2Int# a) | x@(D# a) <- doubles, abs x < 9e18]
  digest "float2Int#" [I# (float2Int# a) | x@(F# a) <- floats, abs x < 9e18]
  digest "int2Double#" [D# (int2Double# a) | I# a <- integers]
  digest "int2Float#" [F# (int2Float# a) | I# a <- integers]
  digest "word2Double#" [D# (word2Double# (int2Word# a)) | I# a <- integers]
  digest "word2Float#" [F# (word2Float# (int2Word# a)) | I# a <- integers]
  print [(widened (half n), widened (climb n), case half n of { (# x | #) -> F# x; _ -> 0 }) | I# n <- [0 .. 6]]
  print (map decodeFloat (take 9 doubles), map decodeFloat (take 9 floats))
  print [case mixed 1.5# 2.5## 3.5# 4.5## n 5.5# 6.5## 7.5# 8.5## of (# x, y #) -> (D# x, F# y) | I# n <- [0 .. 4]]
